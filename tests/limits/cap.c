#include "tests/limits/cap.h"

#include "tests/support/process.h"

#include <sys/resource.h>

void cap_resources(void)
{
    /* A sanitizer maps terabytes, and takes several times as long. */
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
    cr_assert_eq(setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30}), 0);
    cr_assert_eq(setrlimit(RLIMIT_CPU, &(struct rlimit){20, 20}), 0);
#endif
}

void assert_refused(const char *command, const char *sentence)
{
    struct process process = process_run("%s", command);
    cr_assert(process.status > 0 && process.status < 126, "status %d from %.200s\n%s",
              process.status, command, process.err);
    assert_contains(process.err, sentence);
}
