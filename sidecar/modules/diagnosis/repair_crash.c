#include "sidecar/modules/diagnosis/repair_crash.h"

#include "common/clock.h"
#include "diag/json.h"
#include "sidecar/modules/diagnosis/rank_end.h"

#define LINE_SECONDS 1.0 /* how long after a rank's end the kernel's line about it may come */

static char *make_key(const char *node, int rank)
{
    return g_strdup_printf("%s %d", node, rank);
}

void repair_crash_note_exit(json_t *crashes, const struct message *exit, bool repairing)
{
    struct symptom symptom;
    if (!rank_end_symptom(exit, &symptom) || !g_str_equal(symptom.class, "rank.crash"))
        return;
    json_auto_t *crash = json_pack("{sb sf}", "repairing", repairing, "time", clock_now());
    g_autofree char *of_rank = make_key(symptom.node, symptom.rank);
    g_autofree char *of_node = make_key(symptom.node, SYMPTOM_NO_RANK);
    json_object_set(crashes, of_rank, crash);
    json_object_set(crashes, of_node, crash);
}

/* The kernel's line can also come long before the rank's end, while a core is being written. */
static bool was_in_repair(const json_t *crashes, const json_t *evidence, bool repairing)
{
    struct symptom symptom;
    if (!symptom_from_json(evidence, &symptom))
        return false;
    g_autofree char *key = make_key(symptom.node, symptom.rank);
    const json_t *crash = json_object_get(crashes, key);
    bool has_ended = crash && (g_str_equal(symptom.class, "rank.crash") ||
                               clock_now() < json_number(crash, "time") + LINE_SECONDS);
    return has_ended ? json_flag(crash, "repairing") : repairing;
}

void repair_crash_correct(const json_t *crashes, const struct rules *rules, json_t *verdict,
                          bool repairing)
{
    if (!g_str_equal(json_text(verdict, "cause"), "app.crash"))
        return;
    size_t index;
    json_t *evidence;
    json_array_foreach (json_object_get(verdict, "evidence"), index, evidence)
        if (!was_in_repair(crashes, evidence, repairing))
            return;
    json_array_foreach (json_object_get(verdict, "evidence"), index, evidence) {
        json_set_text(evidence, "detail", "repair");
        json_object_set_new(
            evidence, "chain",
            json_pack("[s s+]", CAUSE_REPAIR_CRASH, json_text(evidence, "class"), ".repair"));
    }
    const struct rule *cause = rules_find(rules, CAUSE_REPAIR_CRASH);
    json_set_text(verdict, "cause", CAUSE_REPAIR_CRASH);
    json_set_text(verdict, "advice", cause && cause->advice ? cause->advice : "");
    json_object_set_new(verdict, "alternatives", json_array());
}
