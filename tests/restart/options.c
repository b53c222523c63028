#include "tests/restart/jobs.h"

Test(options, those_that_cannot_work_are_refused)
{
    static const char *const cases[][2] = {
        {"--resume-args x", "needs --restart-files"},
        {"--restart-files x --resume-args \"'\"", "--resume-args: "},
        {"--halt-signal KILL", "not a signal that a program can catch"},
        {"--retry-on-exit 1,300", "\"300\" is not a status"},
        {"--saves-at-halt --restart-files x", "and --halt-signal or --halt-command"},
        {"--settings-from echo", "--settings-from: "},
        {"--app nonesuch", "there is no nonesuch.conf"},
        {"--restart-files /x --restart-files {memory}/y", "cannot be in both places"},
        {"--inject kill:rank=0,after=soon", "is not KIND:"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct process job = process_run(LOCAL "%s true", cases[i][0]);
        assert_status(job, 64);
        assert_contains(job.err, cases[i][1]);
    }
}

Test(options, a_program_without_any_is_told_that_it_starts_again)
{
    scratch_write("wrap", "echo attempt $FTCKPT_ATTEMPT\n"
                          "case $FTCKPT_ATTEMPT in 0) exec sleep 100 ;; 1) exit 7 ;; esac\n");
    struct process job = process_run(
        LOCAL "--durable durable --inject kill:rank=1,after=100ms --retry-on-exit 5-7 sh wrap");
    assert_status(job, 0);
    assert_contains(job.out, "attempt 2\n");
    assert_contains(job.err, "starts again from the beginning");
    assert_contains(job.err, "--durable cannot act");
}

Test(options, a_profile_gives_way_to_the_command_line)
{
    scratch_write(
        "mine.conf",
        "\xef\xbb\xbfRestart_Files = ckpt*\r\nedit-args = edit\r\nretry-on-exit = nonsense\r\n");
    scratch_write("edit", "#!/bin/sh\nprintf '%s\\0' \"$2, edited\"\n");
    process_run("chmod +x edit");
    struct process job = process_run(LOCAL "--app ./mine.conf --retry-on-exit any echo 'a  b'");
    assert_status(job, 0);
    assert_contains(job.out, "a  b, edited\n");
    assert_contains(job.err, "no file has matched");
}

static const char *edit(const char *app, const char *file, const char *words)
{
    return process_run("sh -c 'FTCKPT_WORK_DIR=work FTCKPT_RESTART_FILE=%s " SOURCE_DIR
                       "/sidecar/restart/apps/%s-args %s 2>&1 | xargs -0'",
                       file, app, words)
        .out;
}

Test(profiles, gromacs_gets_one_cpi_and_the_steps_that_are_left)
{
    scratch_write("gmx",
                  "#!/bin/sh\n[ $2 = -s ] && echo '   init-step   = 100' || echo 'step = 350'\n");
    process_run("chmod +x gmx");
    cr_assert_str_eq(edit("gromacs", "", "./gmx mdrun -cpi -v"), "mdrun -cpi -v\n");
    cr_assert_str_eq(edit("gromacs", "md.cpt", "./gmx mdrun -cpi old.cpt -v -nsteps -1"),
                     "mdrun -v -nsteps -1 -cpi md.cpt\n");
    cr_assert_str_eq(edit("gromacs", "md.cpt", "./gmx mdrun -nsteps 1000 -deffnm md"),
                     "mdrun -deffnm md -nsteps 750 -cpi md.cpt\n");
}

Test(profiles, lammps_gets_the_name_of_a_set_and_needs_a_deck_that_reads_it)
{
    scratch_write("deck",
                  "restart 10 restart.*.%\nread_restart ${restart_file}\nprint &\nrun\nrun 5\n");
    scratch_write("restart.100.base", "");
    scratch_write("restart.100.0", "");
    cr_assert_str_eq(edit("lammps", "./restart.100.0", "true -in deck"),
                     "-in work/deck -var restart_file ./restart.100.%\n");
    assert_contains(read_text(scratch_path("work/deck")),
                    "print &\nrun\nthermo_modify flush yes\nrun 5\n");
    scratch_write("deck", "restart 10 a.restart\n# read_restart\n");
    assert_contains(edit("lammps", "", "true -in deck"), "has no read_restart");
}

Test(options, a_program_that_saves_at_a_halt_is_halted_at_each_interval_and_only_then_kept)
{
    scratch_write("wrap", "#!/bin/bash\n"
                          "echo \"found $(cat ckpt 2>/dev/null)\"\n"
                          "[ $FTCKPT_ATTEMPT != 3 ] || exit 0\n"
                          "echo running >ckpt\n"
                          "until [ -e STOP ]; do sleep 0.02; done\n"
                          "[ $FTCKPT_ATTEMPT != 1 ] || kill -KILL $$\n"
                          "echo saved $FTCKPT_ATTEMPT >ckpt\n");
    scratch_write("settings",
                  "#!/bin/sh\necho \"restart-files = $3\"\necho halt-command = touch STOP\n");
    scratch_write("own.conf", "saves-at-halt = yes\nsettings-from = settings\n");
    process_run("chmod +x settings");
    struct process job =
        process_run(FTRUN "--store store -n 1 --app own.conf --interval 300ms bash wrap ckpt");
    assert_status(job, 0);
    cr_assert_str_eq(job.out, "found \nfound saved 0\nfound saved 0\nfound saved 2\n", "%s%s",
                     job.out, job.err);
    assert_contains(job.err, "2 checkpoints");
    assert_contains(job.err, "1 fault;");
}

Test(options, one_that_stops_without_saving_is_not_launched_for_ever)
{
    struct process job = process_run(
        LOCAL "--restart-files ckpt --saves-at-halt --halt-command 'touch STOP' --interval 100ms "
              "--max-restarts 1 sh -c 'until [ -e STOP ]; do sleep 0.02; done'");
    assert_status(job, 69);
    assert_contains(job.err, "has left no restart files");
}

Test(options, the_input_of_espresso_is_read_as_users_write_it)
{
    scratch_write(
        "in",
        "\xef\xbb\xbf &CONTROL ! it's outdir = 'no'\r\n  Prefix=\"a\" ,OUTDIR =\r\n './t/'\r\n"
        "&END\r\n&ions ion_dynamics = 'damp' /\r\n");
    struct process script =
        process_run(SOURCE_DIR "/sidecar/restart/apps/espresso-settings pw.x -inp in");
    assert_status(script, 0);
    assert_contains(script.out, "restart-files = ./t/a.save\n");
    assert_contains(script.out, "touch a.EXIT");
    scratch_write("in", "&control calculation = 'vc-md' /\n");
    struct process job = process_run(LOCAL "--app espresso pw.x -i in");
    assert_status(job, 64);
    assert_contains(job.err, "must ask for scf");
}
