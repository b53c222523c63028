#include "libftckpt/store/store.h"
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/export.h"
#include "libftckpt/store/image.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BYTES = 100000
};

static struct problem problem;

static struct store *open_store(void)
{
    struct store *store = store_open(scratch_path("job/rank-0"), 0, &problem);
    cr_assert_not_null(store, "%s", problem.text);
    return store;
}

static struct extent *write_generation(struct store *store, uint32_t sequence,
                                       const struct generation *keep)
{
    struct extent *extent = store_take(store, PART_DATA, keep, &problem);
    cr_assert_eq(extent_reserve(extent, BYTES, &problem), 0);
    extent_blank(extent);
    memset(extent->payload, (int)sequence, BYTES);
    extent_sum(extent, BYTES, BYTES);
    struct extent_header header = {.committed = 1,
                                   .generation = {1, 0, 0, sequence},
                                   .bytes = BYTES,
                                   .digest = checksum_digest(extent->sums, BYTES)};
    cr_assert_eq(extent_seal(extent, &header, &problem), 0);
    extent->taken = false;
    return extent;
}

static void flip(const struct extent *extent, off_t offset)
{
    uint8_t byte;
    cr_assert_eq(pread(extent->fd, &byte, 1, offset), 1);
    byte ^= 0x10;
    cr_assert_eq(pwrite(extent->fd, &byte, 1, offset), 1);
}

Test(store, two_slots_alternate_and_the_kept_generation_is_never_taken)
{
    struct store *store = open_store();
    struct extent *first = write_generation(store, 1, &(struct generation){0});
    struct extent *second = write_generation(store, 2, &(struct generation){1, 0, 0, 1});
    cr_assert_neq(first, second);
    cr_assert_eq(write_generation(store, 3, &(struct generation){1, 0, 0, 2}), first);
    struct extent *extra = write_generation(store, 4, NULL);
    cr_assert(extra != first && extra != second);
    cr_assert_eq(store_newest(store, (struct generation){1, 0, 0, 4})->generation.sequence, 3);
    store_close(store);
}

Test(store, every_byte_of_the_header_and_every_block_is_checked)
{
    struct store *store = open_store();
    struct extent *extent = write_generation(store, 1, NULL);
    for (off_t at = 0; at < EXTENT_HEADER_BYTES + BYTES; at += at < EXTENT_HEADER_BYTES ? 1 : 997) {
        flip(extent, at);
        extent_refresh(extent);
        cr_assert(extent->state == EXTENT_DAMAGED || extent_verify(extent, NULL, NULL) == 1);
        flip(extent, at);
    }
    extent_refresh(extent);
    cr_assert_eq(extent_verify(extent, NULL, NULL), 0);
    store_close(store);
}

Test(store, a_short_file_or_forged_length_is_damage_and_a_later_version_is_not)
{
    struct store *store = open_store();
    struct extent *extent = write_generation(store, 1, NULL);
    struct extent_header header = extent->header;
    header.bytes = UINT64_MAX - 100;
    extent_seal(extent, &header, NULL);
    extent_refresh(extent);
    cr_assert_eq(extent->state, EXTENT_DAMAGED);

    header.version = EXTENT_VERSION + 1;
    header.checksum = checksum_record(0, &header.version, sizeof header - 16);
    cr_assert_eq(pwrite(extent->fd, &header, sizeof header, 0), (ssize_t)sizeof header);
    extent_refresh(extent);
    cr_assert_eq(extent->state, EXTENT_TOO_NEW);
    cr_assert_neq(store_take(store, PART_DATA, NULL, NULL), extent);

    extent = write_generation(store, 2, NULL);
    cr_assert_eq(ftruncate(extent->fd, BYTES), 0);
    extent_refresh(extent);
    cr_assert_eq(extent->state, EXTENT_DAMAGED);
    store_close(store);
}

Test(store, an_export_is_refused_once_the_slot_has_been_reused)
{
    struct store *store = open_store();
    const char *path = write_generation(store, 1, NULL)->path;
    struct extent *reader = extent_open(path, O_RDONLY, NULL);
    int fd = open(scratch_path("copy"), O_RDWR | O_CREAT, 0600);
    cr_assert_eq(extent_export(reader, fd, NULL, NULL, NULL), 0);
    struct extent *copy = extent_open(scratch_path("copy"), O_RDONLY, NULL);
    cr_assert_eq(extent_verify(copy, NULL, NULL), 0);
    write_generation(store, 2, &(struct generation){0});
    cr_assert_eq(extent_export(reader, fd, NULL, NULL, NULL), 1);
    extent_close(copy);
    extent_close(reader);
    store_close(store);
}

Test(store, has_one_writer_at_a_time)
{
    struct store *store = open_store();
    cr_assert_null(store_open(store->path, 0.01, &problem));
    assert_contains(problem.text, "is in use");
    store_close(store);
    store_close(open_store());
}

Test(store, comes_back_after_its_directory_was_removed)
{
    struct store *store = open_store();
    write_generation(store, 1, NULL);
    remove_tree(scratch_path("job"));
    cr_assert_eq(store_scan(store, &problem), 0, "%s", problem.text);
    cr_assert_null(store->extents);
    cr_assert_eq(access(write_generation(store, 2, NULL)->path, F_OK), 0);
    store_close(store);
}

Test(store, refuses_a_directory_that_others_control)
{
    const char *top = scratch_path("top");
    cr_assert_eq(store_prepare(top, "job", &problem), 0);
    chmod(top, 01777);
    cr_assert_eq(store_prepare(top, "job", &problem), 0);
    chmod(top, 0777);
    cr_assert_eq(store_prepare(top, "job", &problem), -1);
    assert_contains(problem.text, "other users can write");
    chmod(top, 0700);
    if (chown(scratch_path("top/job"), 12345, 12345) < 0)
        return;
    cr_assert_eq(store_prepare(top, "job", &problem), -1);
    assert_contains(problem.text, "belongs to another user");
}

Test(store, a_region_table_that_points_outside_is_refused)
{
    struct {
        char data[8], name[8];
        struct image_entry entry;
        struct image_trailer trailer;
    } good = {"payload", "name", {8, 0, 8}, {1}}, bad[] = {good, good, good, good};
    bad[0].entry.bytes = UINT64_MAX;
    bad[1].entry.name = 16;
    bad[2].trailer.count = UINT64_MAX / 24 + 2;
    memset(bad[3].name, 'x', sizeof bad[3].name);
    struct image image;
    struct image_region region;
    for (size_t i = 0; i < 4; i++)
        cr_assert_not(image_open(&image, (uint8_t *)&bad[i], sizeof good));
    cr_assert(image_open(&image, (uint8_t *)&good, sizeof good));
    cr_assert_not(image_find(&image, "nam", &region));
    cr_assert(image_find(&image, "name", &region));
    cr_assert_str_eq((const char *)region.data, "payload");
}

Test(store, an_extent_in_shared_memory_keeps_its_bytes_as_it_grows_and_shrinks_over_huge_pages)
{
    static const size_t sizes[] = {100, 3000000, 3000001, 9 << 20, 5000003, 100, 13000000};
    struct extent *extent = extent_create("/dev/shm", PART_DATA, false, &problem);
    cr_assert_not_null(extent, "%s", problem.text);
    size_t kept = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; kept = sizes[i++]) {
        cr_assert_eq(extent_reserve(extent, sizes[i], &problem), 0, "%s", problem.text);
        extent_trim(extent, sizes[i]);
        size_t wrong = 0;
        for (size_t at = 0; at < kept && at < sizes[i]; at++)
            wrong += extent->payload[at] != (uint8_t)(at % 251);
        cr_assert_eq(wrong, 0, "at size %zu", sizes[i]);
        for (size_t at = kept; at < sizes[i]; at++)
            extent->payload[at] = (uint8_t)(at % 251);
        struct stat status;
        cr_assert_eq(fstat(extent->fd, &status), 0);
        cr_assert_eq((size_t)status.st_size, extent_file_bytes(sizes[i]));
        cr_assert_geq(status.st_blocks * 512, status.st_size);
    }
    extent_close(extent);
}
