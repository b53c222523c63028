#include "sidecar/modules/diagnosis/prober.h"

#include "common/clock.h"
#include "diag/symptom.h"
#include "diag/text.h"
#include "diag/verdict.h"
#include "sidecar/util/json.h"
#include "sidecar/util/subprocess.h"

enum {
    STATUS_NOT_AVAILABLE = 77,
    STATUS_CANNOT_RUN = 126, /* and 127, from a shell */
    RUN_LIMIT = 32,
};

struct prober {
    struct module *module;
    GPtrArray *runs;
};

struct batch {
    json_t *results;
    guint waiting;
    bool abandoned;
    probes_done_f done;
    void *argument;
};

struct run {
    struct prober *prober;
    char *name, *target, *checker, *output;
    bool fails_when_late;
    double began, timeout;
    struct subprocess *script;
    GPtrArray *batches;
};

static void leave_batch(struct batch *batch)
{
    if (--batch->waiting > 0)
        return;
    batch->done(batch->argument, batch->abandoned ? NULL : batch->results);
    json_decref(batch->results);
    g_free(batch);
}

/* A NULL result abandons the batches. */
static void end_run(struct run *run, json_t *result)
{
    g_ptr_array_remove(run->prober->runs, run);
    subprocess_cancel(run->script);
    for (guint i = 0; i < run->batches->len; i++) {
        struct batch *batch = run->batches->pdata[i];
        batch->abandoned |= json_array_append(batch->results, result) < 0;
        leave_batch(batch);
    }
    json_decref(result);
    g_ptr_array_unref(run->batches);
    g_free(run->name);
    g_free(run->target);
    g_free(run->checker);
    g_free(run->output);
    g_free(run);
}

static void conclude(struct run *run, const char *outcome, const char *words)
{
    struct symptom symptom = symptom_make(run->name, SEVERITY_DEGRADED, run->target);
    symptom_set(symptom.source, "probe");
    symptom_set(symptom.node, "%s", module_host(run->prober->module));
    symptom_set(symptom.evidence, "%s", words);
    g_strstrip(symptom.evidence);
    struct probe_result ended = {.seconds = clock_now() - run->began};
    symptom_set(ended.probe, "%s", run->name);
    symptom_set(ended.outcome, "%s", outcome);
    symptom_set(ended.output, "%s", symptom.evidence);
    json_t *result = probe_result_to_json(&ended);
    if (g_str_equal(outcome, OUTCOME_FAILED))
        json_object_set_new(result, "symptom", symptom_to_json(&symptom));
    end_run(run, result);
}

static void on_exit_status(void *argument, int status, const char *output);

static void start_script(struct run *run, char **command, const char *input)
{
    g_auto(GStrv) environment = g_get_environ();
    environment = g_environ_setenv(environment, "FTCKPT_NODE", module_host(run->prober->module), 1);
    struct subprocess_order order = {.command = command,
                                     .environment = environment,
                                     .input = input,
                                     .timeout = run->began + run->timeout - clock_now(),
                                     .done = on_exit_status,
                                     .argument = run};
    struct problem problem;
    run->script = subprocess_start(module_event_base(run->prober->module), &order, &problem);
    if (run->script)
        return;
    module_notice(run->prober->module, "%s cannot run on %s: %s", run->name,
                  module_host(run->prober->module), problem.text);
    conclude(run, OUTCOME_UNKNOWN, problem.text);
}

static void on_exit_status(void *argument, int status, const char *output)
{
    struct run *run = argument;
    run->script = NULL;
    const char *words = run->output && !*output ? run->output : output;
    if (status == SUBPROCESS_LATE) {
        g_autofree char *late = g_strdup_printf("it did not end within %g s", run->timeout);
        conclude(run, run->fails_when_late ? OUTCOME_FAILED : OUTCOME_UNKNOWN, late);
    } else if (status == SUBPROCESS_KILLED || status == STATUS_NOT_AVAILABLE ||
               status == STATUS_CANNOT_RUN || status == STATUS_CANNOT_RUN + 1) {
        conclude(run, OUTCOME_UNKNOWN, words);
    } else if (run->checker && !run->output) {
        run->output = g_strdup(output);
        start_script(run, (char *[]){"/bin/sh", "-c", run->checker, NULL}, output);
    } else {
        conclude(run, status == 0 ? OUTCOME_PASSED : OUTCOME_FAILED, words);
    }
}

/* Empty if the target is not known here; NULL if the probe has none. */
static char *resolve_target(const struct prober *prober, const char *target, const char *component)
{
    if (!target || *target != '$')
        return g_strdup(target);
    g_autofree char *key = g_ascii_strdown(target + 1, -1);
    if (g_str_equal(key, "component")) /* from a log line: never let it pass for an option */
        return g_strdup(*component == '-' ? "" : component);
    return json_path(module_config(prober->module), key);
}

static void join_or_start(struct prober *prober, const struct rule *rule, const char *component,
                          struct batch *batch)
{
    const struct probe *probe = rule->probe;
    g_autofree char *target = resolve_target(prober, probe->target, component);
    batch->waiting++;
    for (guint i = 0; i < prober->runs->len; i++) {
        struct run *run = prober->runs->pdata[i];
        if (g_str_equal(run->name, rule->name) && g_strcmp0(run->target, target) == 0) {
            g_ptr_array_add(run->batches, batch);
            return;
        }
    }
    struct run *run = g_new(struct run, 1);
    *run = (struct run){.prober = prober,
                        .name = g_strdup(rule->name),
                        .target = g_strdup(target),
                        .checker = g_strdup(probe->checker),
                        .fails_when_late = probe->fails_when_late,
                        .began = clock_now(),
                        .timeout = probe->timeout,
                        .batches = g_ptr_array_new()};
    g_ptr_array_add(run->batches, batch);
    g_ptr_array_add(prober->runs, run);
    if (target && !*target) {
        conclude(run, OUTCOME_UNKNOWN, "it has no target");
    } else if (prober->runs->len > RUN_LIMIT) {
        conclude(run, OUTCOME_UNKNOWN, "too many probes are running");
    } else {
        guint words = g_strv_length(probe->command);
        g_autofree char **command = g_new0(char *, words + 2);
        memcpy(command, probe->command, words * sizeof *command);
        command[words] = target;
        start_script(run, command, NULL);
    }
}

void prober_run(struct prober *prober, const GPtrArray *probes, const char *component,
                probes_done_f done, void *argument)
{
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){json_array(), 1, false, done, argument};
    for (guint i = 0; i < probes->len; i++)
        join_or_start(prober, probes->pdata[i], component, batch);
    leave_batch(batch);
}

struct prober *prober_new(struct module *module)
{
    struct prober *prober = g_new(struct prober, 1);
    *prober = (struct prober){module, g_ptr_array_new()};
    return prober;
}

void prober_free(struct prober *prober)
{
    for (guint i = prober->runs->len; i-- > 0;)
        end_run(prober->runs->pdata[i], NULL);
    g_ptr_array_unref(prober->runs);
    g_free(prober);
}
