#include "sidecar/modules/job/shm_warning.h"

#include "tests/ftrun/jobs.h"

#define STORE "/dev/shm/ftckpt-1000"

Test(shm_warning, logind_is_a_threat_until_it_is_told_otherwise)
{
    cr_assert_null(shm_warning(scratch_dir(), STORE, 1000, true));
    scratch_write("run/systemd/seats/seat0", "");
    scratch_write("etc/systemd/logind.conf", "[Login]\n#RemoveIPC=no\n");
    assert_contains(shm_warning(scratch_dir(), STORE, 1000, true), "RemoveIPC=no");
    cr_assert_null(shm_warning(scratch_dir(), STORE, 0, true));
    cr_assert_null(shm_warning(scratch_dir(), "/ram/store", 1000, true));
    scratch_write("etc/systemd/logind.conf.d/hpc.conf", "[Login]\nRemoveIPC = No\n");
    cr_assert_null(shm_warning(scratch_dir(), STORE, 1000, true));
}

Test(shm_warning, a_private_dev_shm_matters_to_a_job_that_is_to_be_resumed)
{
    const char *shared = "26 25 0:23 / /dev/shm rw shared:3 - tmpfs tmpfs rw\n";
    scratch_write("proc/1/mountinfo", shared);
    scratch_write("proc/self/mountinfo", shared);
    cr_assert_null(shm_warning(scratch_dir(), STORE, 1000, true));
    scratch_write("proc/self/mountinfo",
                  format_text("%s90 26 0:51 / /dev/shm rw - tmpfs tmpfs rw\n", shared));
    assert_contains(shm_warning(scratch_dir(), STORE, 1000, true), "private to this allocation");
    cr_assert_null(shm_warning(scratch_dir(), STORE, 1000, false));
}
