/* The shipped probes pass on a sound node, and can fail. */
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <sys/stat.h>

#define PROBES SOURCE_DIR "/diag/data/probes/"

static void expect_exit(int status, const char *command)
{
    struct process run = process_run("env PATH=\"$PWD/fake:$PATH\" " PROBES "%s", command);
    assert_status(run, status);
}

static void fake(const char *program, const char *script)
{
    chmod(scratch_write(format_text("fake/%s", program), format_text("#!/bin/sh\n%s\n", script)),
          0755);
}

Test(probe_scripts, store)
{
    scratch_write("file", "");
    expect_exit(0, "store \"$PWD/not/made yet\"");
    expect_exit(1, "store \"$PWD/file/store\"");
    expect_exit(1, "store . 1000000000000");
}

Test(probe_scripts, filesystem)
{
    expect_exit(0, "filesystem .");
    expect_exit(77, "filesystem nowhere");
    fake("dd", "cat >/dev/null; echo 'No space left on device' >&2; exit 1");
    expect_exit(77, "filesystem .");
    fake("dd", "cat >/dev/null");
    expect_exit(1, "filesystem .");
    cr_expect(!strstr(process_run("ls -a").out, "ftckpt-probe"));
}

Test(probe_scripts, memory)
{
    expect_exit(0, "memory 1");
    fake("dd", "tr '\\125' '\\124'");
    expect_exit(1, "memory 1");
    fake("dd", "exit 1");
    expect_exit(77, "memory 1");
}

Test(probe_scripts, cpu)
{
    expect_exit(0, "cpu");
    fake("taskset", "shift 2; \"$@\" | sed 2s/2/3/");
    expect_exit(1, "cpu");
}

Test(probe_scripts, network)
{
    scratch_write("class/net/eth0/operstate", "down\n");
    scratch_write("class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n");
    expect_exit(1, "network eth0 class");
    expect_exit(0, "network mlx5_0/1 class");
    expect_exit(77, "network eth1 class");
}

Test(probe_scripts, nhc)
{
    fake("nhc", "[ \"$1\" = MARK_OFFLINE=0 ]");
    expect_exit(0, "nhc");
    fake("nhc", "echo 'ERROR: check_fs_mount'; exit 77");
    expect_exit(1, "nhc");
}
