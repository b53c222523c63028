#include "sidecar/modules/diagnosis/rank_end.h"

#include "common/generation.h"
#include "common/status.h"

#include <signal.h>
#include <string.h>

bool rank_end_symptom(const char *host, const struct rank_exit *exit, struct symptom *symptom)
{
    int signal = exit->code;
    int32_t rank = exit->rank;
    /* SIGPIPE comes of writing to a rank that has gone, and says nothing about this one. */
    if (exit->ending != ENDING_SIGNALLED || signal == SIGPIPE)
        return false;
    *symptom =
        symptom_make(signal_is_crash(signal) ? "rank.crash" : "rank.killed", SEVERITY_FATAL, NULL);
    symptom->rank = rank >= 0 ? rank : exit->process;
    symptom_set(symptom->source, "sidecar");
    symptom_set(symptom->node, "%s", host);
    symptom_set(symptom->evidence, "%s %d died of signal %d (%s) at step %lld",
                rank >= 0 ? "rank" : "process", symptom->rank, signal, strsignal(signal),
                (long long)exit->step);
    return true;
}

bool rank_was_restoring(const struct rank_exit *exit)
{
    struct generation committed;
    int phase = exit->phase;
    return exit->committed && generation_parse(exit->committed, &committed) &&
           generation_exists(committed) &&
           (phase == PHASE_RECOVERING || phase == PHASE_SETTING_UP ||
            exit->step <= exit->committed_step);
}
