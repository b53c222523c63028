#include "sidecar/modules/diagnosis/rank_end.h"

#include "common/generation.h"
#include "common/status.h"
#include "sidecar/messages/job.h"

#include <signal.h>
#include <string.h>

bool rank_end_symptom(const struct message *exit, struct symptom *symptom)
{
    int signal = (int)message_integer(exit, "code");
    int32_t rank = (int32_t)message_integer(exit, "rank");
    /* SIGPIPE comes of writing to a rank that has gone, and says nothing about this one. */
    if (message_integer(exit, "ending") != ENDING_SIGNALLED || signal == SIGPIPE)
        return false;
    *symptom =
        symptom_make(signal_is_crash(signal) ? "rank.crash" : "rank.killed", SEVERITY_FATAL, NULL);
    symptom->rank = rank >= 0 ? rank : (int32_t)message_integer(exit, "process");
    symptom_set(symptom->source, "sidecar");
    symptom_set(symptom->node, "%s", exit->host);
    symptom_set(symptom->evidence, "%s %d died of signal %d (%s) at step %lld",
                rank >= 0 ? "rank" : "process", symptom->rank, signal, strsignal(signal),
                (long long)message_integer(exit, "step"));
    return true;
}

bool rank_was_restoring(const struct message *exit)
{
    struct generation committed;
    int64_t phase = message_integer(exit, "phase");
    return generation_parse(message_text(exit, "committed"), &committed) &&
           generation_exists(committed) &&
           (phase == PHASE_RECOVERING || phase == PHASE_SETTING_UP ||
            message_integer(exit, "step") <= message_integer(exit, "committed_step"));
}
