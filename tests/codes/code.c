#include "codes/code.h"

#include "codes/reference.h"
#include "tests/codes/stripe.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib.h>
#include <string.h>

/* One code on one stripe, beside what the reference makes of the same bytes. */
struct trial {
    enum code_kind kind;
    int members, parities;
    size_t cell_bytes;
    bool aligned;

    struct code *code;
    struct stripe actual, expected;
    bool erased[CODE_MAX_COLUMNS];
};

/* Criterion sends a message for each assertion, passed ones too, and these run millions of times.
 */
#define require(trial, condition)                                                                  \
    if (!(condition))                                                                              \
    fail(trial, #condition)

static void fail(const struct trial *trial, const char *condition)
{
    char pattern[CODE_MAX_COLUMNS + 1] = "";
    for (int c = 0; c < trial->members; c++)
        pattern[c] = trial->erased[c] ? 'x' : '.';
    cr_assert_fail("not %s: kind %d, %d members, %d parities, %s cells of %zu bytes, erased %s",
                   condition, trial->kind, trial->members, trial->parities,
                   trial->aligned ? "aligned" : "unaligned", trial->cell_bytes, pattern);
}

static void begin(struct trial *trial)
{
    trial->code = code_create(trial->kind, trial->members, trial->parities);
    cr_assert_not_null(trial->code);
    cr_assert_eq(code_tolerance(trial->code), trial->parities);
    trial->actual = stripe_create(trial->code, trial->cell_bytes, trial->aligned);
    trial->expected = stripe_create(trial->code, trial->cell_bytes, trial->aligned);
    code_encode(trial->code, trial->actual.columns, trial->cell_bytes);
    reference_encode(trial->kind, trial->members, trial->parities, trial->expected.columns,
                     trial->cell_bytes);
    require(trial, stripes_equal(&trial->actual, &trial->expected));
}

static void end(struct trial *trial)
{
    stripe_destroy(&trial->actual);
    stripe_destroy(&trial->expected);
    code_destroy(trial->code);
}

static void wipe(uint8_t *cells, int count, size_t cell_bytes)
{
    if (count > 0)
        memset(cells, 0xa5, (size_t)count * cell_bytes);
}

/* Repairs with only the columns that the repair asks for, then compares every byte, guards too. */
static void check_repair(struct trial *trial)
{
    struct code *code = trial->code;
    struct code_repair *repair = code_repair_create(code, trial->erased);
    require(trial, repair != NULL);

    struct code_column given[CODE_MAX_COLUMNS] = {0};
    int reads = 0, lost_data_cells = 0;
    for (int c = 0; c < code_columns(code); c++) {
        require(trial, !(trial->erased[c] && code_repair_reads(repair, c)));
        reads += code_repair_reads(repair, c);
        if (trial->erased[c] || code_repair_reads(repair, c))
            given[c] = trial->actual.columns[c];
        if (trial->erased[c]) {
            lost_data_cells += code_data_cells(code, c);
            wipe(given[c].data, code_data_cells(code, c), trial->cell_bytes);
            wipe(given[c].parity, code_parity_cells(code, c), trial->cell_bytes);
        }
    }
    require(trial, reads == (lost_data_cells ? code_columns(code) - code_tolerance(code) : 0));
    code_repair_run(repair, given, trial->cell_bytes);
    code_repair_destroy(repair);

    for (int c = 0; c < code_columns(code); c++)
        if (trial->erased[c] && given[c].parity)
            memcpy(given[c].parity, trial->expected.columns[c].parity,
                   (size_t)code_parity_cells(code, c) * trial->cell_bytes);
    require(trial, stripes_equal(&trial->actual, &trial->expected));
}

static void check_every_pattern(struct trial *trial, int from, int more_losses)
{
    check_repair(trial);
    for (int c = from; more_losses > 0 && c < code_columns(trial->code); c++) {
        trial->erased[c] = true;
        check_every_pattern(trial, c + 1, more_losses - 1);
        trial->erased[c] = false;
    }
}

static void check_shape(enum code_kind kind, int members, int parities, size_t cell_bytes)
{
    for (int aligned = 0; aligned <= 1; aligned++) {
        struct trial trial = {.kind = kind,
                              .members = members,
                              .parities = parities,
                              .cell_bytes = cell_bytes,
                              .aligned = aligned};
        begin(&trial);
        check_every_pattern(&trial, 0, parities);
        end(&trial);
    }
}

/* Lengths below, at and between the widths of the kernels' loops. */
static void check_groups_up_to_17(enum code_kind kind, int parities)
{
    static const size_t lengths[] = {0, 1, 31, 64, 97, 448, 1021};
    for (int members = parities + 1; members <= 17; members++)
        for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
            check_shape(kind, members, parities, lengths[i]);
}

#define KIND(kind, scheme, losses) {kind, (losses) == CODE_ANY_LOSSES ? 2 : (losses)},

static const struct {
    enum code_kind kind;
    int parities;
} kinds[] = {CODE_LIST(KIND)};

enum {
    KINDS = sizeof kinds / sizeof *kinds
};

Test(code, each_matches_its_reference_and_repairs_every_loss)
{
    for (int i = 0; i < KINDS; i++)
        check_groups_up_to_17(kinds[i].kind, kinds[i].parities);
}

Test(code, reed_solomon_matches_its_reference_and_repairs_every_loss)
{
    for (int parities = 1; parities <= 4; parities++)
        check_groups_up_to_17(CODE_RS, parities);
}

Test(code, reed_solomon_takes_any_number_of_parities)
{
    for (int parities = 5; parities < 12; parities++)
        check_shape(CODE_RS, 12, parities, 97);
    check_shape(CODE_RS, 17, 8, 33);
}

Test(code, long_cells_are_worked_in_pieces)
{
    for (int i = 0; i < KINDS; i++) {
        check_shape(kinds[i].kind, MAX(kinds[i].parities + 1, 3), kinds[i].parities, 200000);
        check_shape(kinds[i].kind, 8, kinds[i].parities, 65536 + 64);
        check_shape(kinds[i].kind, 8, kinds[i].parities, 65536 + 4099);
    }
}

Test(code, every_group_size_works)
{
    for (int i = 0; i < KINDS; i++) {
        for (int members = 18; members <= CODE_MAX_COLUMNS; members++) {
            struct trial trial = {.kind = kinds[i].kind,
                                  .members = members,
                                  .parities = kinds[i].parities,
                                  .cell_bytes = 33};
            begin(&trial);
            for (int loss = 0; loss < trial.parities; loss++) {
                trial.erased[(members * members / 7 + loss * 11) % code_columns(trial.code)] = true;
                check_repair(&trial);
            }
            end(&trial);
        }
    }
}

Test(code, one_lost_rdp_data_column_needs_no_diagonal_parity)
{
    struct code *code = code_create(CODE_RDP, 8, 0);
    struct code_repair *repair = code_repair_create(code, (bool[8]){[2] = true});
    cr_assert(code_repair_reads(repair, 6));
    cr_assert_not(code_repair_reads(repair, 7));
    code_repair_destroy(repair);
    code_destroy(code);
}

Test(code, one_loss_too_many_is_refused)
{
    for (int i = 0; i < KINDS; i++) {
        struct code *code = code_create(kinds[i].kind, 7, kinds[i].parities);
        bool erased[7] = {0};
        memset(erased, true, (size_t)kinds[i].parities + 1);
        errno = 0;
        cr_assert_null(code_repair_create(code, erased));
        cr_assert_eq(errno, EINVAL);
        code_destroy(code);
    }
}

static void assert_refused(int kind, int members, int parities)
{
    errno = 0;
    cr_assert_null(code_create((enum code_kind)kind, members, parities));
    cr_assert_eq(errno, EINVAL);
}

Test(code, impossible_shapes_are_refused)
{
    for (int i = 0; i < KINDS; i++) {
        assert_refused((int)kinds[i].kind, kinds[i].parities, kinds[i].parities);
        assert_refused((int)kinds[i].kind, -1, kinds[i].parities);
        assert_refused((int)kinds[i].kind, CODE_MAX_COLUMNS + 1, kinds[i].parities);
    }
    assert_refused(CODE_RS, 8, 0);
    assert_refused(CODE_RS, 8, -1);
    assert_refused(0, 8, 2);
    assert_refused(CODE_KINDS_END, 8, 2);
}
