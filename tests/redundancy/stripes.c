/* The check of parity and the repair of blocks, on seeded groups in memory. */
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/decoder.h"
#include "libftckpt/store/syndrome.h"

#include <criterion/criterion.h>
#include <glib.h>

enum {
    MOST_MEMBERS = 9
};

struct model {
    struct layout *layout;
    int members;
    struct extent extents[PART_COUNT][MOST_MEMBERS];
    struct syndrome *syndromes[MOST_MEMBERS];
    struct damage damage;
    struct decoder decoder;
};

static void model_create(struct model *model, enum code_kind code, size_t bytes, GRand *random)
{
    *model = (struct model){.members = g_rand_int_range(random, 5, MOST_MEMBERS + 1)};
    model->layout = layout_create(&(struct group){code, 2, (uint32_t)model->members, .rotates = 1});
    for (int i = 0; i < model->members; i++)
        model->layout->group.members[i].bytes = bytes - (i ? g_rand_int(random) % (bytes / 2) : 0);
    layout_fit(model->layout, LOCALITY_HOST);
    for (int i = 0; i < model->members; i++) {
        model->syndromes[i] = syndrome_create(model->layout, i);
        for (int part = 0; part < PART_COUNT; part++) {
            struct extent *extent = &model->extents[part][i];
            extent->header.bytes = layout_bytes(model->layout, i, part);
            extent->payload = g_malloc(extent->header.bytes);
            extent->sums = g_new(uint32_t, checksum_block_count(extent->header.bytes));
            uint32_t value = g_rand_int(random);
            for (size_t at = 0; at < extent->header.bytes; at++)
                extent->payload[at] = (uint8_t)((value = value * 69069 + 1) >> 24);
        }
    }
    cr_assert_eq(decoder_init(&model->decoder, model->layout, &model->damage), 0);
}

static void model_destroy(struct model *model)
{
    for (int i = 0; i < model->members; i++) {
        syndrome_destroy(model->syndromes[i]);
        for (int part = 0; part < PART_COUNT; part++) {
            g_free(model->extents[part][i].payload);
            g_free(model->extents[part][i].sums);
        }
    }
    decoder_release(&model->decoder);
    layout_destroy(model->layout);
}

static void move_cells(struct model *model, size_t round, int stripe, int column, enum part part,
                       bool store)
{
    struct piece piece = layout_piece(model->layout, round, stripe, column, part);
    uint8_t *cells = *column_part(&model->decoder.columns[column], part);
    uint8_t *payload = model->extents[part][layout_member(model->layout, stripe, column)].payload;
    g_assert(cells && payload);
    if (!store)
        memset(cells, 0, piece.padded);
    if (piece.bytes > 0)
        memcpy(store ? payload + piece.offset : cells, store ? cells : payload + piece.offset,
               piece.bytes);
}

static void sum_part(struct model *model, enum part part)
{
    for (int i = 0; i < model->members; i++) {
        struct extent *extent = &model->extents[part][i];
        checksum_blocks(extent->payload, extent->header.bytes, extent->sums);
    }
}

static void encode(struct model *model)
{
    const struct layout *layout = model->layout;
    struct holdings all;
    memset(&all, true, sizeof all);
    for (int i = 0; i < model->members; i++)
        syndrome_clear(model->syndromes[i]);
    for (size_t round = 0; round < layout->group.rounds; round++) {
        for (int stripe = 0; stripe < layout->stripes; stripe++) {
            for (int column = 0; column < layout->columns; column++)
                move_cells(model, round, stripe, column, PART_DATA, false);
            struct stripe plan;
            stripe_plan(&plan, layout, stripe, &all, PART_PARITY);
            syndrome_encode(model->syndromes[stripe], &plan, round, model->decoder.columns);
            for (int column = 0; column < layout->columns; column++)
                move_cells(model, round, stripe, column, PART_PARITY, true);
        }
    }
}

static bool passes(struct model *model)
{
    struct holdings all;
    memset(&all, true, sizeof all);
    sum_part(model, PART_PARITY);
    uint64_t sum = 0;
    for (int i = 0; i < model->members; i++) {
        for (int part = 0; part < PART_COUNT; part++)
            syndrome_add(model->syndromes[i], part, &model->extents[part][i]);
        sum ^= syndrome_share(model->syndromes[i], &all);
    }
    return sum == 0;
}

/* The same change in a whole page, as a stale one has, would cancel in a plain XOR of words. */
static size_t spoil(struct extent *extent, size_t bytes, GRand *random)
{
    size_t from = g_rand_int(random) % extent->header.bytes;
    for (size_t at = from; at < MIN(from + bytes, extent->header.bytes); at++)
        extent->payload[at] ^= 0x11;
    return from;
}

Test(stripes, the_check_passes_true_parity_and_no_other)
{
    static const size_t sizes[] = {100, 70001, 1500000, 3 * 7 * 5 * 32768 - 8};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (enum code_kind code = CODE_XOR; code < CODE_KINDS_END; code++) {
        for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
            struct model model;
            model_create(&model, code, sizes[i], random);
            for (int fault = 0; fault < 5; fault++) {
                int member = g_rand_int_range(random, 0, model.members);
                size_t bytes = fault % 2 ? 1 : 4096;
                sum_part(&model, PART_DATA);
                if (fault == 1 || fault == 2)
                    spoil(&model.extents[PART_DATA][member], bytes, random);
                encode(&model);
                if (fault > 2)
                    spoil(&model.extents[PART_PARITY][member], bytes, random);
                cr_assert_eq(passes(&model), fault == 0, "code %d, %zu bytes, fault %d", code,
                             sizes[i], fault);
            }
            model_destroy(&model);
        }
    }
}

Test(stripes, the_same_error_in_two_inputs_of_reed_solomon_does_not_cancel)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct model model;
    model_create(&model, CODE_RS, 500000, random);
    sum_part(&model, PART_DATA);
    for (int column = 0; column < 2; column++) {
        struct piece piece = layout_piece(model.layout, 0, 0, column, PART_DATA);
        model.extents[PART_DATA][column].payload[piece.offset + piece.bytes - 1] ^= 1;
    }
    encode(&model);
    cr_assert_not(passes(&model));
    model_destroy(&model);
}

static void repair_member(struct model *model, int member)
{
    const struct layout *layout = model->layout;
    for (size_t round = 0; round < layout->group.rounds; round++) {
        for (int own = 0; own < layout->columns; own++) {
            int stripe = (member - own + model->members) % model->members;
            for (int column = 0; column < layout->columns; column++)
                for (int part = 0; part < PART_COUNT; part++)
                    move_cells(model, round, stripe, column, part, false);
            decoder_run(&model->decoder, round, stripe, own);
            for (int part = 0; part < PART_COUNT; part++)
                move_cells(model, round, stripe, own, part, true);
        }
    }
}

Test(stripes, two_parities_repair_a_wrong_byte_in_every_file)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 24; trial++) {
        struct model model;
        model_create(&model, CODE_RDP + trial % 3, (size_t)20000 << trial / 3 % 6, random);
        encode(&model);
        uint8_t bad[PART_COUNT][MOST_MEMBERS][128] = {0};
        for (int part = 0; part < PART_COUNT; part++) {
            sum_part(&model, part);
            for (int i = 0; i < model.members; i++) {
                bad[part][i][spoil(&model.extents[part][i], 1, random) / CHECKSUM_BLOCK] = 1;
                model.damage.bad_blocks[part][i] = bad[part][i];
            }
        }
        for (int i = 0; i < model.members; i++) {
            repair_member(&model, i);
            const struct extent *data = &model.extents[PART_DATA][i];
            uint32_t sums[128];
            checksum_blocks(data->payload, data->header.bytes, sums);
            cr_assert_arr_eq(sums, data->sums, checksum_block_count(data->header.bytes) * 4,
                             "trial %d, member %d", trial, i);
        }
        model_destroy(&model);
    }
}
