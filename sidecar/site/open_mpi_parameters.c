/* The MCA parameters that a job needs, laid over those of the site and the user. */
#include "diag/glib_additions.h"
#include "sidecar/site/mca.h"
#include "sidecar/site/open_mpi.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

/* 5.0.11: the repair hangs after two kills across hosts, 14 times of 18. han is suspected. */
#define UNSAFE_COLLECTIVES "han,adapt,ucc,cuda,sm,hcoll,portals4"

#define NETWORKS "ofi,uct,usnic,openib"

/* Each workaround can go once its symptom no longer shows in any version that is supported. */
static const char *const ulfm_parameters[][2] = {
    /* 5.0.8: with ucx, a rank dies of SIGSEGV at the start. ULFM supports no other than this. */
    {"pml", "ob1"},
    /* 5.0.11: MPI_Finalize hangs after two kills across hosts, 10 times of 10. */
    {"async_mpi_finalize", "1"},
    /* 5.0.8 and 5.0.11: a survivor dies of SIGSEGV if its peer is killed in a large transfer. */
    {"btl_tcp_flags", "send,inplace"},
};

static const char *value_of(const struct mpirun_command *command, const char *name)
{
    return command->parameters ? g_hash_table_lookup(command->parameters, name) : NULL;
}

/* A variable outranks every file, so a suggestion must look at those too. */
static void suggest(struct mpirun_command *command, const char *variable, const char *value)
{
    if (!value_of(command, variable + strlen("OMPI_MCA_")))
        launcher_suggest(command, variable, value);
}

static void insist(struct mpirun_command *command, const char *name, const char *value)
{
    g_autofree char *variable = g_strconcat("OMPI_MCA_", name, NULL);
    command->environment = g_environ_setenv(command->environment, variable, value, TRUE);
}

static void enable_ulfm(struct mpirun_command *command, const struct mpirun_plan *plan)
{
    if (!mpirun_args_value(plan->args, "with-ft"))
        words_add(command->words, "--with-ft", "ulfm");
    for (size_t i = 0; i < G_N_ELEMENTS(ulfm_parameters); i++)
        insist(command, ulfm_parameters[i][0], ulfm_parameters[i][1]);
    /* 5.0.11: MPIX_Comm_revoke has hung in PMIx_Get for a peer that was not set up. So a job sets
     * up all its peers for as long as that takes only a few MB a rank. */
    suggest(command, "OMPI_MCA_mpi_add_procs_cutoff", "4096");
    /* Only ftagree has the agreement that a repair needs. */
    g_autofree char *agreeing =
        mca_list_change(value_of(command, "coll"), "basic,libnbc,self,ftagree", true);
    g_autofree char *coll = mca_list_change(agreeing, UNSAFE_COLLECTIVES, false);
    insist(command, "coll", coll);
    /* A site that uses UCX often turns off the transports that ob1 needs. */
    const char *given = value_of(command, "btl");
    g_autofree char *btl = mca_list_change(given, "self,tcp", true);
    if (given || hosts_are_local(plan->hosts))
        insist(command, "btl", given ? btl : "^tcp," NETWORKS);
}

bool open_mpi_replaces(const struct mpirun_plan *plan, const struct mpirun_option *option)
{
    g_autofree char *name = mca_option_name(option);
    if (!name)
        return false;
    bool is_ulfm = name_is_among(name, "coll btl");
    for (size_t i = 0; i < G_N_ELEMENTS(ulfm_parameters); i++)
        is_ulfm |= g_str_equal(name, ulfm_parameters[i][0]);
    return (plan->in_job && is_ulfm) ||
           (plan->service_net && g_str_equal(name, "btl_tcp_if_exclude"));
}

int open_mpi_check_ulfm(struct problem *problem)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autoptr(GHashTable) fixed = mca_read_fixed(environment);
    const char *pml = g_hash_table_lookup(fixed, "pml");
    if (!mca_list_allows(pml, "ob1"))
        return problem_set(
            problem,
            "--spares needs Open MPI's ob1, but this site fixes pml at \"%s\"; leave "
            "it out, and the job recovers by relaunch",
            pml);
    return 0;
}

char *open_mpi_ulfm_notice(const struct mpirun_args *args, const struct hosts *hosts)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autoptr(GHashTable) parameters = mca_read(args, environment);
    const char *pml = g_hash_table_lookup(parameters, "pml");
    const struct host *fast = NULL;
    int used = 0;
    for (int i = hosts_count(hosts); i-- > 0;) {
        const struct host *host = hosts_at(hosts, i);
        used += host->load > 0;
        if (host->load && host->fast_network)
            fast = host;
    }
    bool is_chosen = pml && *pml && *pml != '^';
    if ((!mca_list_allows(pml, "ucx") && !mca_list_allows(pml, "cm")) ||
        (!is_chosen && (!fast || used < 2)))
        return NULL;
    g_autofree char *loss = is_chosen
                                ? g_strdup_printf("in place of the \"%s\" that pml is set to", pml)
                                : g_strdup_printf("and not UCX or libfabric on %s of %s",
                                                  fast->fast_network, fast->name);
    return g_strdup_printf("with --spares, ULFM makes Open MPI use its ob1 layer %s. That may be "
                           "much slower, and may take the job off its fast network and onto TCP. "
                           "Without --spares the job keeps that network, and recovers by relaunch",
                           loss);
}

static in_addr_t address_of(const struct sockaddr *address)
{
    return ((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr;
}

/* That of the local interface through which `address` is reached directly. */
static char *subnet_around(in_addr_t address)
{
    struct ifaddrs *interfaces;
    char *subnet = NULL;
    if (getifaddrs(&interfaces) < 0)
        return NULL;
    for (const struct ifaddrs *each = interfaces; each && !subnet; each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET)
            continue;
        in_addr_t mask = address_of(each->ifa_netmask);
        if ((address_of(each->ifa_addr) & mask) == (address & mask))
            subnet = g_strdup_printf("%s/%d", inet_ntoa((struct in_addr){address & mask}),
                                     __builtin_popcount(mask));
    }
    freeifaddrs(interfaces);
    return subnet;
}

/* --service-net as an interface or a subnet, for g_free(). NULL if it is unknown. */
static char *subnet_for_mpi(const char *service_net, const struct hosts *hosts)
{
    if (strchr(service_net, '/') || if_nametoindex(service_net))
        return g_strdup(service_net);
    g_autofree char *name = g_strconcat(hosts_at(hosts, 0)->name, service_net, NULL);
    struct addrinfo *found;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return NULL;
    char *subnet = subnet_around(address_of(found->ai_addr));
    freeaddrinfo(found);
    return subnet;
}

/* Else TCP is spread over both networks, and the job depends on both. */
static void avoid_service_net(struct mpirun_command *command, const struct mpirun_plan *plan)
{
    if (!plan->service_net)
        return;
    const char *included = value_of(command, "btl_tcp_if_include");
    const char *excluded = value_of(command, "btl_tcp_if_exclude");
    g_autofree char *subnet = subnet_for_mpi(plan->service_net, plan->hosts);
    /* Open MPI refuses to have both lists. */
    if ((included && *included) || (!subnet && !excluded))
        return;
    g_autofree char *list =
        g_strjoin(",", excluded && *excluded ? excluded : "127.0.0.0/8", subnet, NULL);
    insist(command, "btl_tcp_if_exclude", list);
}

void open_mpi_tune(struct mpirun_command *command, bool one_host, bool may_unbind)
{
    /* 5.0.11: with these, a start takes about 1.5 s longer. MPI_Comm_spawn needs TCP. */
    if (one_host)
        suggest(command, "OMPI_MCA_btl", "^" NETWORKS);
    if (!command->crowded)
        return;
    /* 5.0.11: ranks that share a core spin against each other. */
    suggest(command, "OMPI_MCA_mpi_yield_when_idle", "1");
    if (one_host && (mca_list_allows(value_of(command, "btl"), "tcp") ||
                     mca_list_allows(value_of(command, "btl"), "sm")))
        suggest(command, "OMPI_MCA_pml", "ob1"); /* the others spin even so */
    if (may_unbind)
        words_add(command->words, "--bind-to", "none");
}

/* PRRTE ignores this variable, in which the scheduler's table gives srun its GPUs. */
static void pass_srun_options(struct mpirun_command *command)
{
    const char *options = g_environ_getenv(command->environment, "PRTE_MCA_plm_slurm_args");
    if (options && g_str_has_prefix(options, "--gpus") &&
        g_strcmp0(value_of(command, "plm_slurm_args"), options) == 0)
        words_add(command->words, "--prtemca", "plm_slurm_args", options);
}

void open_mpi_set_parameters(struct mpirun_command *command, const struct mpirun_plan *plan)
{
    bool has_prrte = command->launcher->has_prrte;
    command->parameters = mca_read(plan->args, command->environment);
    if (plan->in_job)
        enable_ulfm(command, plan);
    open_mpi_tune(command, hosts_are_local(plan->hosts), false);
    avoid_service_net(command, plan);
    if (has_prrte)
        pass_srun_options(command);

    /* The sidecars tell ftrun how ranks end, and mpirun is to neither judge nor linger. */
    launcher_suggest(command,
                     has_prrte ? "PRTE_MCA_prte_allowed_exit_without_sync"
                               : "OMPI_MCA_orte_allowed_exit_without_sync",
                     "1");
    launcher_suggest(command,
                     has_prrte ? "PRTE_MCA_odls_base_sigkill_timeout"
                               : "OMPI_MCA_odls_base_sigkill_timeout",
                     "0");
    /* A launch that is killed leaves its files behind, so they go where ftrun removes them. */
    suggest(command, has_prrte ? "PRTE_MCA_prte_tmpdir_base" : "OMPI_MCA_orte_tmpdir_base",
            plan->scratch);
    suggest(command,
            has_prrte ? "OMPI_MCA_btl_sm_backing_directory"
                      : "OMPI_MCA_btl_vader_backing_directory",
            plan->scratch);
}
