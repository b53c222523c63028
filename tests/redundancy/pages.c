/* Mapped files that lose pages. Truncation raises the same SIGBUS as poisoned memory. */
#include "libftckpt/store/pages.h"
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/extent.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BYTES = 9 << 20,
    KEPT = 3 << 20,
    HANDLED = 42
};

static uint8_t *forgotten_from, *forgotten_to;

/* What the registration cache of an MPI hooks. */
int madvise(void *addr, size_t len, int advice)
{
    if (advice == MADV_DONTNEED) {
        forgotten_from = addr;
        forgotten_to = forgotten_from + len;
    }
    return (int)syscall(SYS_madvise, addr, len, advice);
}

static void assert_forgotten(const struct extent *extent, size_t from, size_t to)
{
    cr_assert(forgotten_from <= extent->payload + from && extent->payload + to <= forgotten_to);
    forgotten_from = forgotten_to = NULL;
}

static int write_extent(struct extent *extent)
{
    cr_assert_eq(extent_reserve(extent, BYTES, NULL), 0);
    extent_blank(extent);
    memset(extent->payload, 7, BYTES);
    extent_sum(extent, BYTES, BYTES);
    struct extent_header header = {.bytes = BYTES, .digest = checksum_digest(extent->sums, BYTES)};
    return extent_seal(extent, &header, NULL);
}

static struct extent *written_extent(void)
{
    struct extent *extent = extent_create(scratch_dir(), PART_DATA, true, NULL);
    cr_assert_eq(write_extent(extent), 0);
    return extent;
}

static void cut(const struct extent *extent)
{
    cr_assert_eq(truncate(extent->path, EXTENT_HEADER_BYTES + KEPT), 0);
}

Test(pages, mpi_is_told_whenever_the_file_loses_or_swaps_some_and_the_mapping_stays)
{
    struct extent *extent = written_extent();
    const uint8_t *payload = extent->payload;
    extent_trim(extent, KEPT);
    assert_forgotten(extent, KEPT, BYTES);
    cr_assert_eq(extent_reserve(extent, BYTES, NULL), 0);
    assert_forgotten(extent, HUGE_PAGE_BYTES, KEPT);
    cut(extent);
    extent_refresh(extent);
    assert_forgotten(extent, KEPT, BYTES);
    cr_assert(extent->payload == payload && payload[KEPT - 1] == 7);
    extent_close(extent);
}

static void leave(int number)
{
    (void)number;
    _exit(HANDLED);
}

Test(pages, that_are_gone_are_damage_to_a_writer_and_a_reader_whatever_handler_they_have)
{
    signal(SIGBUS, leave);
    for (int flags = O_RDONLY; flags <= O_RDWR; flags += O_RDWR) {
        struct extent *writer = written_extent(), *extent = extent_open(writer->path, flags, NULL);
        cr_assert_eq(extent_verify(extent, NULL, NULL), 0);
        cut(extent);
        cr_assert_eq(extent_verify(extent, NULL, NULL), 1);
        cr_assert(extent->payload[KEPT - 1] == 7 && extent->payload[BYTES - 1] == 0);
        extent_close(extent);
        extent_close(writer);
    }
    cr_assert_eq(signal(SIGBUS, SIG_DFL), leave);
}

Test(pages, are_replaced_before_a_slot_is_written_and_fail_the_seal_if_lost_meanwhile)
{
    struct extent *extent = written_extent();
    cut(extent);
    cr_assert_eq(write_extent(extent), 0);
    struct extent *reader = extent_open(extent->path, O_RDONLY, NULL);
    cr_assert_eq(extent_verify(reader, NULL, NULL), 0);

    struct problem problem;
    extent_blank(extent);
    bool was_blocked = mapping_catch_faults();
    cut(extent);
    memset(extent->payload, 8, BYTES);
    mapping_release_faults(was_blocked);
    cr_assert_eq(extent_seal(extent, &reader->header, &problem), -1);
    assert_contains(problem.text, "was lost while");
    cr_assert_eq(write_extent(extent), 0);
    extent_close(reader);
    extent_close(extent);
}

static int status_of_touching(const struct extent *extent, void (*handler)(int))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGBUS, handler);
        mapping_catch_faults();
        _exit(*(volatile uint8_t *)&extent->payload[BYTES - 1]);
    }
    waitpid(child, &status, 0);
    return status;
}

Test(pages, in_which_the_application_computes_are_never_replaced_by_zeros)
{
    struct extent *extent = written_extent();
    extent_set_live(extent, BYTES);
    cut(extent);
    cr_assert_eq(WEXITSTATUS(status_of_touching(extent, leave)), HANDLED);
    cr_assert_eq(WTERMSIG(status_of_touching(extent, SIG_DFL)), SIGBUS);
    extent_refresh(extent);
    cr_assert_eq(extent_reserve(extent, BYTES, NULL), -1);
    extent_close(extent);
}
