/* Lengths and counts that no release wrote, under checksums that fit. */
#include "libftckpt/store/rebuild.h"
#include "libftckpt/store/store.h"
#include "sidecar/bus/wire.h"
#include "sidecar/modules/durable/archive.h"
#include "tests/limits/cap.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <unistd.h>

#define COPY "1099511627776.0.1"

static const struct generation GENERATION = {UINT64_C(1) << 40, 0, 0, 1};

TestSuite(forged, .init = cap_resources);

/* As rank 1's only file, with no payload. Returns how a reader judges it. */
static enum extent_state plant(struct extent_header header)
{
    remove_tree(scratch_path("job"));
    struct store *store = store_open(scratch_path("job/rank-1"), 0, NULL);
    struct extent *extent = store_take(store, header.part, NULL, NULL);
    header.generation = GENERATION;
    header.committed = 1;
    cr_assert(extent_seal(extent, &header, NULL) == 0 && extent_refresh(extent));
    enum extent_state state = extent->state;
    store_close(store);
    return state;
}

Test(forged, sizes_in_a_header_are_damage)
{
    cr_assert_eq(plant((struct extent_header){.workers = 2}), EXTENT_SEALED);
    cr_assert_eq(plant((struct extent_header){.workers = INT32_MAX}), EXTENT_DAMAGED);
    cr_assert_eq(plant((struct extent_header){.bytes = UINT64_C(1) << 50}), EXTENT_DAMAGED);
    cr_assert_eq(plant((struct extent_header){.group.count = UINT32_MAX}), EXTENT_DAMAGED);
}

Test(forged, sizes_in_a_group_rebuild_nothing)
{
    static const uint64_t sizes[][3] = {
        /* of rank 0's data, of a cell, and the rounds */
        {UINT64_C(1) << 50, 1 << 20, UINT64_C(1) << 30},
        {UINT64_C(1) << 44, 1 << 20, UINT64_C(1) << 44}, /* the size of the parity wraps to 0 */
        {0, UINT64_C(1) << 50, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        struct group group = {CODE_XOR,
                              1,
                              2,
                              1,
                              sizes[i][1],
                              sizes[i][2],
                              {{.rank = 0, .bytes = sizes[i][0]}, {.rank = 1}}};
        plant((struct extent_header){.part = PART_PARITY, .rank = 1, .workers = 2, .group = group});
        struct problem problem;
        cr_assert_eq(rebuild_rank(scratch_dir(), "job", GENERATION, 0, &problem), -1);
        assert_contains(problem.text, "too little is left");
    }
}

static bool is_whole(void)
{
    g_autoptr(GArray) copies = archive_list(scratch_path("job"), NULL);
    return g_array_index(copies, struct copy, 0).state == COPY_WHOLE;
}

static bool is_whole_with(const char *members)
{
    scratch_write(
        "job/" COPY "/manifest.json",
        format_text("{\"version\":1, \"generation\":\"" COPY "\", \"step\":1, %s}", members));
    return is_whole();
}

Test(forged, a_manifest_with_absurd_sizes_is_damaged)
{
    cr_assert(is_whole_with("\"workers\":2, \"bytes\":8"));
    cr_assert(!is_whole_with("\"workers\":2000000000, \"bytes\":8"));
    cr_assert(!is_whole_with("\"workers\":4294967298, \"bytes\":8"));
    cr_assert(!is_whole_with("\"workers\":2, \"bytes\":-1"));
    g_autofree char *deep = g_strnfill(1 << 20, '['), *blanks = g_strnfill(64 << 20, ' ');
    cr_assert(!is_whole_with(format_text("\"workers\":2, \"bytes\":8, \"job\":%s", deep)));
    cr_assert(!is_whole_with(format_text("\"workers\":2, \"bytes\":8 %s", blanks)));
}

static int decode_with(const char *body, size_t word, uint32_t value)
{
    struct message *message = message_new("a", NULL), *decoded;
    message_set_name(&message->body_text, body);
    size_t size;
    uint32_t *frame = wire_encode(&(struct hop){.kind = HOP_DATA}, message, &size);
    frame[word] += value;
    int result = wire_decode(frame, size, &(struct hop){0}, &decoded);
    message_unref(decoded);
    message_unref(message);
    free(frame);
    return result;
}

Test(forged, a_frame_with_absurd_lengths_or_depth_is_refused)
{
    enum {
        SIZE_WORD = 1,
        FIRST_LENGTH_WORD = 28,
        HEADER_WORDS = 38
    };
    cr_assert_eq(decode_with("{}", SIZE_WORD, 0), 0);
    cr_assert_eq(decode_with("{}", SIZE_WORD, 1U << 31), -1);
    for (size_t word = FIRST_LENGTH_WORD; word < HEADER_WORDS; word++)
        cr_assert_eq(decode_with("{}", word, 1U << 31), -1);
    g_autofree char *opening = g_strnfill(100000, '['), *closing = g_strnfill(100000, ']');
    cr_assert_eq(decode_with(format_text("{\"a\":%s%s}", opening, closing), SIZE_WORD, 0), -1);

    /* A reader of a socket knows after the first bytes, and waits for no more. */
    size_t size;
    g_autofree uint32_t *beat = wire_encode(&(struct hop){0}, NULL, &size);
    beat[SIZE_WORD] = WIRE_MAX_FRAME;
    cr_assert_eq(wire_frame_size(beat), WIRE_MAX_FRAME);
    beat[SIZE_WORD]++;
    cr_assert_eq(wire_frame_size(beat), 0);
}
