#include "sidecar/pmix/server/launch.h"

#include "common/files.h"
#include "sidecar/pmix/server/binding.h"
#include "sidecar/pmix/server/exchange.h"
#include "sidecar/pmix/server/namespace.h"
#include "sidecar/pmix/server/spawn.h"
#include "sidecar/pmix/server/streams.h"
#include "sidecar/util/loop.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const double CONNECT_SECONDS = 600, STOP_SECONDS = 3;

static void signal_all(const struct node_launch *launch, int number)
{
    for (int i = 0; i < launch->count; i++)
        if (launch->processes[i].pid > 0)
            kill(-launch->processes[i].pid, number);
}

void node_launch_check_end(struct node_launch *launch)
{
    if (launch->running == 0 && launch->open_streams == 0)
        sender_send(launch->front, front_done_encode(&(struct front_done){launch->host}));
}

bool node_launch_is_over(const struct node_launch *launch)
{
    return launch->abandoned && launch->running == 0;
}

void node_launch_stop(struct node_launch *launch)
{
    if (launch->stopping)
        return;
    launch->stopping = true;
    signal_all(launch, SIGTERM);
    signal_all(launch, SIGCONT);
    if (launch->started)
        loop_after(launch->deadline, STOP_SECONDS);
}

void node_launch_fail(struct node_launch *launch, int status)
{
    if (!launch->stopping)
        sender_send(launch->front, front_failed_encode(&(struct front_failed){status}));
}

static void on_deadline(LOOP_EVENT, void *argument)
{
    struct node_launch *launch = argument;
    launch->abandoned |= !launch->started;
    signal_all(launch, SIGKILL);
}

static int start_processes(struct node_launch *launch, struct problem *problem)
{
    g_autofree char *shared = g_strcompress(launch->plan.is.launch);
    if (g_mkdir_with_parents(launch->directory, 0700) < 0 || g_mkdir_with_parents(shared, 0700) < 0)
        return problem_set(problem, "cannot make a directory for MPI: %s", g_strerror(errno));
    for (int i = 0; i < MIN(launch->count, launch->plan.hosts[launch->host].bound); i++)
        launch->processes[i].cpus = binding_choose(launch->plan.is.binding, i);
    if (namespace_register(launch, problem) < 0)
        return -1;
    for (int i = 0; i < launch->count; i++) {
        if (spawn_process(launch, i, problem) < 0)
            return -1;
        launch->running++;
    }
    return 0;
}

static void on_front_change(void *argument, bool up)
{
    struct node_launch *launch = argument;
    struct problem problem;
    if (!up) {
        launch->abandoned = true;
        node_launch_stop(launch);
        return;
    }
    launch->started = true;
    evtimer_del(launch->deadline);
    if (!launch->stopping && start_processes(launch, &problem) < 0) {
        streams_say(launch, "on %s: %s", launch->plan.hosts[launch->host].name, problem.text);
        node_launch_fail(launch, EXIT_FAILURE);
    }
    node_launch_check_end(launch);
}

/* A sidecar exits with 0 whatever its rank did, unless ULFM is to hear of a death. */
static void reap(struct node_launch *launch, struct local_process *process)
{
    int status;
    if (process->pid <= 0 || waitpid(process->pid, &status, WNOHANG) <= 0)
        return;
    process->pid = 0;
    launch->running--;
    /* The others would wait in MPI_Init for one that never got there. */
    if (status != 0 && !(launch->plan.is.in_job && process->connected))
        node_launch_fail(launch,
                         WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    streams_drain(process);
    node_launch_check_end(launch);
}

void node_launch_reap(struct node_launch *launch)
{
    for (int i = 0; i < launch->count; i++)
        reap(launch, &launch->processes[i]);
}

/* For libftckpt/ompi/fence.h, which reads them when it hears of a death. */
static int note_addresses(const struct node_launch *launch, const json_t *addresses)
{
    g_autofree char *path = spawn_name_fence_file(launch);
    FILE *file = fopen(path, "ae");
    if (!file)
        return -1;
    for (size_t i = 0; i < json_array_size(addresses); i++)
        fprintf(file, "%s\n", json_string_value(json_array_get(addresses, i)) ?: "");
    return fclose(file);
}

void node_launch_lose(struct node_launch *launch, const struct server_lost *lost)
{
    const struct pmix_plan *plan = &launch->plan;
    int host = pmix_plan_find_host(plan, lost->endpoint);
    if (host < 0 || launch->lost[host])
        return;
    launch->lost[host] = true;
    if (host == launch->host) {
        node_launch_stop(launch);
        return;
    }
    g_hash_table_remove(launch->peers, GINT_TO_POINTER(host));
    exchange_lose(launch, host);
    bool repairs = lost->repair && plan->is.in_job && launch->registered &&
                   note_addresses(launch, lost->addresses) == 0;
    if (repairs)
        namespace_announce(launch, host, -1);
    else
        node_launch_fail(launch, EXIT_FAILURE);
    if (!lost->alive)
        sender_send(launch->front, front_done_encode(&(struct front_done){host}));
}

/* ftrun finds a server that has gone. A link to a live one can be reset too, and is made anew. */
void node_launch_send(struct node_launch *launch, int host, struct message *message)
{
    if (launch->lost[host]) {
        message_unref(message);
        return;
    }
    struct sender *peer = g_hash_table_lookup(launch->peers, GINT_TO_POINTER(host));
    if (!peer || sender_has_ended(peer)) {
        peer = sender_new(launch->node->port, launch->plan.hosts[host].endpoint, SENDER_PATIENT,
                          NULL, NULL);
        g_hash_table_insert(launch->peers, GINT_TO_POINTER(host), peer);
    }
    sender_send(peer, message);
}

struct node_launch *node_launch_begin(struct node *node, const struct message *message)
{
    struct launch_begin begin;
    struct pmix_plan plan;
    if (!launch_begin_decode(message, &begin) || pmix_plan_read(&plan, begin.plan, NULL) < 0)
        return NULL;
    int host = pmix_plan_find_host(&plan, port_endpoint(node->port));
    if (host < 0) {
        pmix_plan_clear(&plan);
        return NULL;
    }
    struct node_launch *launch = g_new(struct node_launch, 1);
    *launch = (struct node_launch){
        .node = node,
        .plan = plan,
        .host = host,
        .directory = g_build_filename(node->directory, plan.is.nspace, NULL),
        .peers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)sender_free),
        .lost = g_new0(bool, (size_t)plan.host_count),
        .deadline = evtimer_new(node->base, on_deadline, launch),
        .credit = pmix_plan_window(&plan),
        .exchange = exchange_new()};
    for (int i = 0; i < tree_count_children(host, plan.host_count); i++)
        node_launch_send(launch, tree_first_child(host) + i, message_ref(message));

    GArray *own = g_array_new(FALSE, FALSE, sizeof(struct local_process));
    for (int i = 0; i < plan.processes; i++)
        if (plan.host_of[i] == host)
            g_array_append_vals(own, &(struct local_process){.process = i}, 1);
    launch->count = (int)own->len;
    launch->processes = (void *)g_array_free(own, FALSE);
    launch->front = sender_new(node->port, begin.front, SENDER_PATIENT, on_front_change, launch);
    loop_after(launch->deadline, CONNECT_SECONDS);
    return launch;
}

void node_launch_free(struct node_launch *launch)
{
    streams_close(launch);
    namespace_deregister(launch);
    exchange_free(launch->exchange);
    for (int i = 0; i < launch->count; i++)
        g_free(launch->processes[i].cpus);
    sender_free(launch->front);
    g_hash_table_unref(launch->peers);
    event_free(launch->deadline);
    remove_tree(launch->directory);
    pmix_plan_clear(&launch->plan);
    g_free(launch->directory);
    g_free(launch->processes);
    g_free(launch->lost);
    g_free(launch);
}
