/* Cells that change between the sum of the data and the store of the parity. */
#include "libftckpt/comm/comm.h"
#include "libftckpt/store/rebuild.h"
#include "tests/scenarios/library/jobs.h"

#define FAULTY "LD_PRELOAD=" BUILD_DIR "/tests/redundancy/.libs/faulty_network.so "
#define MISMATCH "does not match the data"

static struct generation newest_of_rank_0(int64_t step)
{
    struct store *store = store_read(scratch_path("store/j/rank-0"), NULL);
    const struct extent_header *newest = store_newest(store, (struct generation){0});
    cr_assert(newest && newest->step == step);
    struct generation generation = newest->generation;
    store_close(store);
    return generation;
}

static void assert_rank_1_can_be_rebuilt(int64_t step)
{
    struct problem problem;
    remove_tree(scratch_path("store/j/rank-1"));
    cr_assert_eq(rebuild_rank(scratch_path("store"), "j", newest_of_rank_0(step), 1, &problem), 1,
                 "%s", problem.text);
}

/* The checkpoint of step 40 is spoiled; it is the second that can be incremental. */
static void assert_refused(const char *variables, int ranks, const char *arguments, enum tag tag)
{
    remove_tree(scratch_path("store"));
    remove_tree(scratch_path("open-39"));
    struct process job =
        process_start("%s workload --steps 45 --status 3 --gates 39 %s",
                      plain_mpirun(format_text(FAULTY "%s", variables), ranks), arguments);
    process_await(&job, "at gate 39");
    scratch_write("spoil", format_text("%d flip", tag));
    scratch_write("open-39", "");
    process_wait(&job);
    assert_status(job, 3);
    cr_assert_eq(count_of(job.err, MISMATCH), 1, "%s: %s", variables, job.err);
    /* With --async the checkpoint before may still have been on its way. */
    if (strstr(variables, "ASYNC") && strstr(job.err, "step 30 was not stored")) {
        assert_rank_1_can_be_rebuilt(40);
        return;
    }
    assert_contains(job.err, "step 40 was not stored");
    assert_rank_1_can_be_rebuilt(30);
}

Test(in_flight, a_wrong_bit_fails_that_checkpoint_under_every_scheme)
{
    assert_refused("FTCKPT_SCHEME=double", 2, "", TAG_COPY);
    assert_refused("FTCKPT_SCHEME=raid4", 4, "", TAG_GATHER);
    assert_refused("FTCKPT_SCHEME=rdp", 4, "", TAG_SCATTER);
    assert_refused("FTCKPT_SCHEME=xcode", 5, "", TAG_GATHER);
    assert_refused("FTCKPT_SCHEME=rs", 4, "", TAG_GATHER);
}

Test(in_flight, and_in_every_mode)
{
    const char *few = "--bytes 1000000 --hot 2";
    assert_refused("FTCKPT_ASYNC=1", 3, "", TAG_GATHER);
    /* This one is still on its way when the program ends. */
    assert_refused("FTCKPT_ASYNC=1", 3, "--steps 41 --bytes 8000000", TAG_GATHER);
    assert_refused("FTCKPT_LEAN=1", 3, "--alloc", TAG_GATHER);
    assert_refused("FTCKPT_INCREMENTAL=1 FTCKPT_SCHEME=partner", 3, few, TAG_COPY);
    assert_refused("FTCKPT_INCREMENTAL=1 FTCKPT_SCHEME=raid5", 3, few, TAG_GATHER);
    assert_refused("FTCKPT_INCREMENTAL=1 FTCKPT_SCHEME=rs", 4, few, TAG_SCATTER);
}

Test(in_flight, parity_that_a_recovery_spoils_is_encoded_again_but_not_for_ever)
{
    const char *resume = format_text("%s workload --steps 25 --status 3",
                                     plain_mpirun(FAULTY "FTCKPT_SCHEME=rs", 4));
    leave_checkpoints("FTCKPT_SCHEME=local", 4, "");
    scratch_write("spoil", format_text("%d always", TAG_SCATTER));
    struct process job = process_run("%s", resume);
    assert_status(job, 1);
    assert_contains(job.err, MISMATCH);

    scratch_write("spoil", format_text("%d flip", TAG_GATHER));
    job = process_run("%s", resume);
    assert_status(job, 3);
    cr_assert_eq(count_of(job.err, "encoding it again"), 1, "%s", job.err);
    remove_tree(scratch_path("store/j/rank-2"));
    assert_rank_1_can_be_rebuilt(20);
}
