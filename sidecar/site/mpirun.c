#include "sidecar/site/mpirun.h"

#include "sidecar/site/slurm.h"

#ifdef HAVE_OPEN_MPI
#include <mpi.h> /* for its constants alone */
#endif

struct command {
    GStrvBuilder *words;
    char **environment;
};

bool mpirun_blames_connection(int status)
{
#ifdef HAVE_OPEN_MPI
    return status == MPI_ERR_UNKNOWN;
#else
    (void)status;
    return false;
#endif
}

static bool is_crowded(const struct mpirun_plan *plan)
{
    g_autofree int *loads = placement_loads(plan->placement, plan->hosts);
    g_autoptr(GHashTable) machines = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < hosts_count(plan->hosts); i++) {
        const struct host *host = hosts_at(plan->hosts, i);
        void *machine = host->machine ? GUINT_TO_POINTER(host->machine) : (void *)host;
        int load = loads[i] + GPOINTER_TO_INT(g_hash_table_lookup(machines, machine));
        if (loads[i] && load > host->cores)
            return true;
        g_hash_table_insert(machines, machine, GINT_TO_POINTER(load));
    }
    return false;
}

/* What the user has set stands. */
static void suggest(struct command *command, const char *variable, const char *value)
{
    command->environment = g_environ_setenv(command->environment, variable, value, FALSE);
}

#ifdef HAVE_OPEN_MPI

#define IN_ORDER_FORMAT "%s\n"
#define COUNTED_FORMAT "%s slots=%d\n"
#define HOST_FILE_OPTION "--hostfile"

#if OMPI_MAJOR_VERSION >= 5
#define RUNTIME "PRTE_MCA_"
#define RUNTIME_CORE RUNTIME "prte_"
#define SHARED_MEMORY "sm"
#define MAP_IN_ORDER "--map-by", "seq"
#define OVERSUBSCRIBE RUNTIME "rmaps_default_mapping_policy", ":oversubscribe"
#else
#define RUNTIME "OMPI_MCA_"
#define RUNTIME_CORE RUNTIME "orte_"
#define SHARED_MEMORY "vader"
#define MAP_IN_ORDER "--mca", "rmaps", "seq"
#define OVERSUBSCRIBE RUNTIME "rmaps_base_oversubscribe", "1"
#endif

static void enable_ulfm(struct command *command)
{
    g_strv_builder_add_many(command->words, "--with-ft", "ulfm", NULL);
    /* Without these, in turn: a repair, a revoke and MPI_Finalize can hang, and a survivor crash.
     */
    suggest(command, "OMPI_MCA_coll", "^han,adapt,ucc,cuda,sm,hcoll,portals4");
    suggest(command, "OMPI_MCA_mpi_add_procs_cutoff", "1000000");
    suggest(command, "OMPI_MCA_async_mpi_finalize", "1");
    suggest(command, "OMPI_MCA_btl_tcp_flags", "send,inplace");
}

static bool chooses_interfaces(const struct command *command, const struct passed *passed,
                               const char *variable)
{
    for (unsigned i = 0; i < passed->words->len; i++)
        if (g_str_equal(g_ptr_array_index(passed->words, i), strstr(variable, "MCA_") + 4))
            return true;
    return g_environ_getenv(command->environment, variable) != NULL;
}

static void choose_networks(struct command *command, const struct mpirun_plan *plan)
{
    if (hosts_are_local(plan->hosts))
        suggest(command, "OMPI_MCA_btl", "^tcp,ofi,uct,usnic,openib");
    if (!plan->service_net)
        return;
    /* Else TCP is spread over both networks, and the job depends on both. */
    g_autofree char *excluded = g_strconcat("127.0.0.0/8,", plan->service_net, NULL);
    if (!chooses_interfaces(command, plan->passed, "OMPI_MCA_btl_tcp_if_include"))
        suggest(command, "OMPI_MCA_btl_tcp_if_exclude", excluded);
}

static void add_own_options(struct command *command, const struct mpirun_plan *plan)
{
    if (plan->in_job)
        enable_ulfm(command);
    if (!hosts_are_local(plan->hosts) && !plan->passed->maps_ranks)
        g_strv_builder_add_many(command->words, MAP_IN_ORDER, NULL);
    if (hosts_are_local(plan->hosts) || !plan->passed->maps_ranks)
        suggest(command, OVERSUBSCRIBE);
    if (is_crowded(plan)) {
        suggest(command, "OMPI_MCA_mpi_yield_when_idle", "1");
        if (hosts_are_local(plan->hosts))
            suggest(command, "OMPI_MCA_pml", "ob1"); /* the others spin, and are slow to start */
        if (!plan->passed->binds_ranks && !plan->passed->maps_ranks)
            g_strv_builder_add_many(command->words, "--bind-to", "none", NULL);
    }
    choose_networks(command, plan);

    /* The sidecars tell ftrun how ranks end, and mpirun is to neither judge nor linger. */
    suggest(command, RUNTIME_CORE "allowed_exit_without_sync", "1");
    suggest(command, RUNTIME "odls_base_sigkill_timeout", "0");
    suggest(command, RUNTIME_CORE "tmpdir_base", plan->scratch);
    suggest(command, "OMPI_MCA_btl_" SHARED_MEMORY "_backing_directory", plan->scratch);

    for (char **entry = command->environment; *entry; entry++)
        if (g_str_has_prefix(*entry, "FTCKPT_")) {
            g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
            g_strv_builder_add_many(command->words, "-x", name, NULL);
        }
}

#else

#define IN_ORDER_FORMAT "%s:1\n"
#define COUNTED_FORMAT "%s:%d\n"
#define HOST_FILE_OPTION "-f"

static void add_own_options(struct command *command, const struct mpirun_plan *plan)
{
    if (!is_crowded(plan))
        return;
    /* The first is for MPICH's device ch3, the others for ch4. */
    suggest(command, "MPIR_CVAR_POLLS_BEFORE_YIELD", "1");
    suggest(command, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1");
    suggest(command, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "16");
}

#endif

static int write_host_file(const char *path, const struct mpirun_plan *plan,
                           struct problem *problem)
{
    g_autoptr(GString) text = g_string_new("");
    g_autofree int *loads = placement_loads(plan->placement, plan->hosts);
    for (int i = 0; plan->passed->maps_ranks && i < hosts_count(plan->hosts); i++) {
        const struct host *host = hosts_at(plan->hosts, i);
        if (loads[i])
            g_string_append_printf(text, COUNTED_FORMAT, host->name, loads[i]);
    }
    for (int i = 0; !plan->passed->maps_ranks && i < plan->placement->processes; i++)
        g_string_append_printf(text, IN_ORDER_FORMAT,
                               hosts_at(plan->hosts, plan->placement->host_of[i])->name);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(path, text->str, -1, &error))
        return problem_set(problem, "%s", error->message);
    return 0;
}

char **mpirun_prepare(const struct mpirun_plan *plan, char ***environment, struct problem *problem)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *count = g_strdup_printf("%d", plan->placement->processes);
    g_autofree char *host_file = g_build_filename(plan->scratch, "hosts", NULL);
    g_strv_builder_add_many(words, MPIRUN_PATH, "-n", count, NULL);
    if (!hosts_are_local(plan->hosts)) {
        if (write_host_file(host_file, plan, problem) < 0)
            return NULL;
        g_strv_builder_add_many(words, HOST_FILE_OPTION, host_file, NULL);
    }

    struct command command = {words, *environment};
    /* A step of an earlier launch keeps its CPUs for as long as it has a dead node. */
    if (slurm_job_id())
        suggest(&command, "SLURM_OVERLAP", "1");
    add_own_options(&command, plan);
    *environment = command.environment;
    for (unsigned i = 0; i < plan->passed->words->len; i++)
        g_strv_builder_add(words, g_ptr_array_index(plan->passed->words, i));
    g_strv_builder_addv(words, (const char **)plan->command);
    return g_strv_builder_end(words);
}
