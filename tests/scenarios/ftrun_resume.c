/* Halting a job, and running it again. */
#include "sidecar/bus/client.h"
#include "tests/ftrun/jobs.h"

#include <signal.h>
#include <sysexits.h>

#define NAMED FTRUN "--job alpha "

static struct process halt_at_first_gate(const char *command, int number)
{
    struct process job = process_start("%s", command);
    await_gate(&job, 10, 1);
    kill(-job.pid, number); /* the whole group, as a terminal does */
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
    cr_assert_null(strstr(job.out, "result"));
    return job;
}

static void assert_resumes(const char *command, const char *step)
{
    struct process job = process_start("%s", command);
    assert_same_result(&job, 3);
    assert_contains(job.out, step);
    assert_nothing_left();
}

Test(resume, each_halting_signal_saves_the_step_that_was_reached)
{
    static const int numbers[] = {SIGUSR1, SIGTERM, SIGINT};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        remove(scratch_path("events"));
        halt_at_first_gate(NAMED "-n 3 " GATED, numbers[i]);
        cr_assert_str_eq(event_field("checkpoint", -1, "step"), "10");
        cr_assert_eq(count_events("checkpoint"), i ? 1 : 3, "one of them is the halt's own");
    }
    assert_resumes(NAMED "-n 3 " GATED, "resumed at step 10");
}

Test(resume, an_unnamed_job_prints_the_command_that_resumes_it)
{
    struct process job = halt_at_first_gate(FTRUN "-n 3 --fresh " GATED, SIGINT);
    const char *command = strstr(job.err, ": ftrun --job job-");
    cr_assert_not_null(command, "%s", job.err);
    assert_resumes(command + 2, "resumed at step 10");
}

Test(resume, the_second_interrupt_kills)
{
    struct process job =
        process_start(FTRUN "-n 2 --hang-timeout off --inject hang:rank=1,step=7 " GATED);
    process_await(&job, "injecting");
    await_condition(count_events("ready") == 1);
    kill(job.pid, SIGINT);
    process_await(&job, "Ctrl-C again");
    kill(job.pid, SIGINT);
    process_wait(&job);
    assert_status(job, 128 + SIGINT);
    assert_nothing_left();
}

Test(resume, a_program_without_the_library_gets_the_signal)
{
    struct process job = process_start(
        FTRUN "-n 1 sh -c 'trap \"echo got USR2\" USR2; trap \"echo got TERM; exit\" TERM; "
              "echo up; while :; do sleep 0.05; done'");
    process_await(&job, "up");
    await_condition(
        (kill(job.pid, SIGUSR2), clock_sleep(0.1), strstr(read_text(job.out_path), "got USR2")));
    kill(job.pid, SIGTERM);
    process_wait(&job);
    assert_contains(job.out, "got TERM");
    assert_status(job, EX_TEMPFAIL);
}

static struct message *ask(const char *type)
{
    struct problem problem;
    char directory[256];
    cr_assert_eq(sscanf(process_run("ls -d $PWD/run/*/").out, "%255s", directory), 1);
    struct client *client = client_open(directory, CLIENT_TO_ROOT, NULL, NULL, &problem);
    cr_assert_not_null(client, "%s", problem.text);
    struct message *reply =
        client_request(client, ADDRESS_ROOT, message_new(type, NULL), TEST_DEADLINE, &problem);
    cr_assert_not_null(reply, "%s", problem.text);
    client_close(client);
    return reply;
}

Test(resume, the_control_socket_takes_a_checkpoint_and_halts)
{
    struct process job = process_start(NAMED "-n 3 " GATED);
    await_gate(&job, 10, 1);
    cr_assert_str_eq(message_text(ask("control.checkpoint"), "job"), "alpha");
    await_condition(count_events("checkpoint") == 3);
    struct message *status = ask("control.status");
    cr_assert_str_eq(message_text(status, "state"), "running");
    cr_assert_eq(message_integer(status, "checkpoints"), 3);
    cr_assert_str_eq(message_text(ask("control.halt"), "state"), "halting");
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
}

Test(resume, another_command_is_refused_and_loses_nothing)
{
    halt_at_first_gate(NAMED "-n 3 " GATED, SIGTERM);
    static const char *const others[] = {"-n 2 " GATED, "-n 3 " GATED " --delay 0",
                                         "-n 3 misbehave"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        struct process refused = process_run(NAMED "%s", others[i]);
        assert_status(refused, EX_USAGE);
        assert_contains(refused.err, "--resume-anyway");
    }
    assert_resumes(NAMED "--resume-anyway -n 3 " GATED " --delay 0", "resumed at step 10");
}

Test(resume, fresh_discards_the_checkpoints)
{
    halt_at_first_gate(NAMED "-n 2 " GATED, SIGTERM);
    assert_resumes(NAMED "--fresh -n 3 " GATED, "fresh start");
}

Test(resume, wiped_stores_are_an_error_and_not_a_first_start)
{
    halt_at_first_gate(NAMED "-n 3 " GATED, SIGTERM);
    remove_tree(scratch_path("store"));
    for (int attempt = 0; attempt < 2; attempt++) {
        struct process job = process_run(NAMED "-n 3 " GATED);
        assert_status(job, EX_UNAVAILABLE);
        assert_contains(job.err, "--fresh");
        cr_assert_null(strstr(job.out, "fresh start"));
    }
}

Test(resume, a_job_cannot_run_twice_at_once_and_survives_the_death_of_ftrun)
{
    const char *command = NAMED "-n 3 --node-timeout 2s --inject kill:rank=1,step=7 " GATED;
    struct process job = process_start("%s", command);
    await_gate(&job, 10, 1);
    struct process second = process_run(NAMED "--fresh -n 3 " GATED);
    assert_status(second, EX_USAGE);
    assert_contains(second.err, "already running");

    await_condition(strstr(read_text(scratch_path("state/ftckpt/jobs/alpha.json")), "kill:rank=1"));
    kill(job.pid, SIGKILL);
    process_wait(&job);
    await_condition(*find_processes(NULL) == 0);
    process_run("rm -rf run");
    assert_resumes(command, "resumed at step 10");
    cr_assert_eq(count_events("inject"), 1, "a fault fires once in a job");
}
