#include "tests/scenarios/library/jobs.h"

#include "tests/programs/workload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

const char *plain_mpirun(const char *variables, int ranks)
{
    return format_text(
        "env FTCKPT_STORE=$PWD/store FTCKPT_JOB=j FTCKPT_INTERVAL=10steps "
        "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^ofi,uct,openib "
        "%s " MPIRUN_PATH
#ifdef HAVE_OPEN_MPI
        " --oversubscribe --bind-to none"
#endif
        " -n %d",
        variables, ranks);
}

void assert_result(struct process job, int ranks, int steps)
{
    assert_status(job, 0);
    assert_contains(job.out, format_text("result %016" PRIx64, workload_result(ranks, steps)));
}

int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

void leave_checkpoints(const char *variables, int ranks, const char *arguments)
{
    struct process job = process_run("%s workload --steps 25 --status 3 %s",
                                     plain_mpirun(variables, ranks), arguments);
    assert_status(job, 3);
}

const char *extent_path(int rank, enum part part, int64_t step)
{
    struct store *store = store_read(scratch_path("store/j/rank-%d", rank), NULL);
    const char *path = NULL;
    for (const struct extent *extent = store->extents; extent; extent = extent->next)
        if (extent->state == EXTENT_SEALED && extent->part == part && extent->header.step == step)
            path = format_text("%s", extent->path);
    store_close(store);
    cr_assert_not_null(path, "rank %d has no part %d of step %" PRId64, rank, part, step);
    return path;
}

void flip_byte(const char *path, off_t offset)
{
    uint8_t byte = 0;
    int fd = open(path, O_RDWR);
    cr_assert_eq(pread(fd, &byte, 1, offset), 1);
    byte ^= 1;
    cr_assert_eq(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}
