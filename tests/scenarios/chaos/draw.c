#include "tests/scenarios/chaos/draw.h"

#include "tests/support/scratch.h"

static const char *draw_hosts(struct chaos_job *job)
{
    if (job->hosts == 0)
        return "--store $PWD/store";
    int slots = 1 + chaos_below(job, 2);
    job->ranks = job->hosts * slots - (slots > 1 && chaos_below(job, 2));
    job->durable = chaos_below(job, 3) == 0;
    return format_text("--host 'n[1-%d]:%d' --node-timeout 3s %s", job->hosts + CHAOS_SPARE_HOSTS,
                       slots, job->durable ? "--durable $PWD/durable --durable-interval 50ms" : "");
}

static const char *draw_mode(struct chaos_job *job, const char **arguments)
{
    static const char *const modes[][2] = {
        {"", ""},
        {"", "--growth 4099"},
        {"", "--derived"},
        {"--async", ""},
        {"--async", "--threads"},
        {"--incremental", "--hot 7"},
        {"--incremental --async", "--hot 7"},
        {"--lean", "--alloc"},
    };
    int mode = chaos_below(job, G_N_ELEMENTS(modes));
    *arguments = modes[mode][1];
    job->lean = g_str_equal(modes[mode][0], "--lean");
    job->grows = g_str_has_prefix(*arguments, "--growth");
    return modes[mode][0];
}

struct chaos_job chaos_draw(guint32 seed)
{
    static const struct {
        const char *name;
        int tolerance;
    } schemes[] = {{"double", 1}, {"partner", 1}, {"raid5", 1}, {"raid4", 1},
                   {"rdp", 2},    {"xcode", 2},   {"rs", 2},    {"rs --parity 3", 3}};
    struct chaos_job job = {.random = g_rand_new_with_seed(seed)};
    job.hosts = seed % 4 == 0 ? 4 + chaos_below(&job, 2) : 0;
    job.ranks = 4 + chaos_below(&job, 6);
    const char *hosts = draw_hosts(&job), *arguments;
    const char *mode = draw_mode(&job, &arguments);
    int scheme = chaos_below(&job, G_N_ELEMENTS(schemes));
    job.tolerance = schemes[scheme].tolerance;
#ifdef HAVE_ULFM
    job.has_spares = chaos_below(&job, 3) > 0;
#endif
    int group_size = 4 + chaos_below(&job, 5), bytes = 1 << chaos_below(&job, 22);
    int skew = chaos_below(&job, 9999);
    job.command = format_text(
        "env XDG_STATE_HOME=$PWD/state ftrun --job j --events events --interval 2steps "
        "--hang-timeout 3s --repair-timeout 10s --max-restarts 10 %s -n %d --spares %d --scheme %s "
        "--group-size %d %s workload --saboteur --delay 0.001 --bytes %d --skew %d %s",
        hosts, job.ranks, job.has_spares ? 2 * CHAOS_BURSTS : 0, schemes[scheme].name, group_size,
        mode, bytes, skew, arguments);
    return job;
}
