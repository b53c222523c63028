/* The failure detector's decisions, with a node timeout of 10 s and a check that began at 100 s. */
#include "sidecar/overlay/root/liveness.h"

#include <criterion/criterion.h>

static const struct evidence SILENT = {.began = 100, .silent_since = 96, .main_silent_since = 96};

static enum finding finding_at(struct evidence evidence, double now)
{
    return liveness_decide(&evidence, NODE_ALIVE, now, 10).finding;
}

static bool restarts_at(struct evidence evidence, double now)
{
    return liveness_decide(&evidence, NODE_ALIVE, now, 10).restart;
}

Test(liveness, a_node_is_dead_when_daemon_and_kernel_are_silent_for_the_timeout)
{
    struct evidence evidence = SILENT;
    evidence.misses = evidence.main_misses = 1;
    cr_assert_eq(finding_at(evidence, 105.9), FOUND_NOTHING);
    cr_assert_eq(finding_at(evidence, 106), FOUND_DEAD_SILENT);
    evidence.kernel_heard = 101;
    cr_assert_eq(finding_at(evidence, 110.9), FOUND_NOTHING);
    cr_assert_eq(finding_at(evidence, 111), FOUND_DEAD_SILENT);
}

Test(liveness, a_late_report_still_leaves_the_node_time_to_answer)
{
    struct evidence evidence = {.began = 100, .misses = 1, .main_misses = 1};
    cr_assert_eq(finding_at(evidence, 103.9), FOUND_NOTHING);
    cr_assert_eq(finding_at(evidence, 104), FOUND_DEAD_SILENT);
}

Test(liveness, load_makes_a_node_slow_and_replaces_its_daemon_but_never_makes_it_dead)
{
    struct evidence evidence = SILENT;
    evidence.open = true;
    cr_assert_eq(finding_at(evidence, 102.9), FOUND_NOTHING);
    cr_assert_eq(finding_at(evidence, 103.1), FOUND_SLOW);
    cr_assert_eq(liveness_decide(&evidence, NODE_DAEMON_LOST, 103.1, 10).finding, FOUND_NOTHING);
    cr_assert(!restarts_at(evidence, 115.9) && restarts_at(evidence, 116));
    cr_assert_eq(finding_at(evidence, 1e6), FOUND_DAEMON_HUNG);
}

Test(liveness, a_refused_probe_restarts_the_daemon_at_once_and_is_reported_after_a_second)
{
    struct evidence evidence = SILENT;
    evidence.closed = evidence.refused = true;
    cr_assert(restarts_at(evidence, 100));
    cr_assert_eq(finding_at(evidence, 100.9), FOUND_NOTHING);
    cr_assert_eq(finding_at(evidence, 101), FOUND_DAEMON_ENDED);
}

Test(liveness, a_quick_death_needs_closed_connections_two_misses_and_a_failed_restart)
{
    for (unsigned signs = 0; signs < 8; signs++) {
        struct evidence evidence = SILENT;
        evidence.closed = signs & 1;
        evidence.misses = signs & 2 ? 2 : 1;
        evidence.restart_failed = signs & 4;
        cr_assert_eq(finding_at(evidence, 100.1), signs == 7 ? FOUND_DEAD_CLOSED : FOUND_NOTHING);
        cr_assert_eq(finding_at(evidence, 102), FOUND_NOTHING);
    }
}

Test(liveness, a_node_heard_only_on_the_service_network_is_cut_unless_the_root_may_be)
{
    struct evidence evidence = SILENT;
    evidence.silent_since = evidence.kernel_heard = 105;
    evidence.open = true;
    evidence.main_misses = 1;
    cr_assert_eq(finding_at(evidence, 106), FOUND_NOTHING);
    evidence.main_works = true;
    cr_assert_eq(finding_at(evidence, 105.9), FOUND_NOTHING);
    cr_assert_eq(finding_at(evidence, 106), FOUND_CUT);
}
