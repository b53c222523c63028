#include "sidecar/pmix/server/server.h"

#include "common/clock.h"
#include "common/files.h"
#include "sidecar/pmix/server/exchange.h"
#include "sidecar/pmix/server/logins.h"
#include "sidecar/pmix/server/namespace.h"
#include "sidecar/pmix/server/requests.h"
#include "sidecar/pmix/server/streams.h"
#include "sidecar/util/loop.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* A greeting that goes unacknowledged is how the server finds that ftrun's host has gone. */
static const double GREETING_SECONDS = 10;
static const double EARLY_SECONDS = 60;
static const int MORE_DESCRIPTORS =
    16384; /* three for each rank, and for each server that it asks */

struct server {
    struct node node;
    json_t *json;
    struct server_boot boot; /* points into it */
    const char *name;
    struct sender *root;
    struct logins *logins;
    double reached_root_by; /* 0 once it has */
    GQueue early;           /* messages for a launch whose plan is yet to come, or that is over */
    bool over;
};

static void on_death(struct node_launch *launch, const struct message *message)
{
    struct launch_death death;
    if (launch_death_decode(message, &death) && death.process >= 0 && launch->plan.is.in_job)
        namespace_announce(launch, -1, death.process);
}

static void on_stop(struct node_launch *launch, const struct message *message G_GNUC_UNUSED)
{
    node_launch_stop(launch);
}

/* Returns false if there is no such launch. */
static bool deliver(const struct server *server, const struct message *message)
{
    static const struct {
        const char *type;
        void (*take)(struct node_launch *launch, const struct message *message);
    } takers[] = {{"pmix.piece", exchange_take_piece},
                  {"pmix.credit", streams_take_credit},
                  {"pmix.input", streams_take_input},
                  {"pmix.request", requests_serve},
                  {"pmix.answer", exchange_take_answer},
                  {"pmix.death", on_death},
                  {"pmix.stop", on_stop}};
    struct launch_name name;
    if (!launch_name_from_json(message->body, &name))
        return !codec_refuse();
    for (guint i = 0; i < server->node.launches->len; i++) {
        struct node_launch *launch = server->node.launches->pdata[i];
        if (!g_str_equal(launch->plan.is.launch, name.launch))
            continue;
        for (size_t taker = 0; taker < G_N_ELEMENTS(takers); taker++)
            if (g_str_equal(message->type, takers[taker].type))
                takers[taker].take(launch, message);
        return true;
    }
    return false;
}

static void review_early(struct server *server)
{
    for (guint left = server->early.length; left > 0; left--) {
        struct message *message = g_queue_pop_head(&server->early);
        if (deliver(server, message) || clock_now() > message->time + EARLY_SECONDS)
            message_unref(message);
        else
            g_queue_push_tail(&server->early, message);
    }
}

static void on_message(void *argument, const struct message *message)
{
    struct server *server = argument;
    GPtrArray *launches = server->node.launches;
    struct server_lost lost;
    if (g_str_equal(message->type, "pmix.end")) {
        server->over = true;
    } else if (g_str_equal(message->type, "pmix.login")) {
        logins_take_order(server->logins, message);
    } else if (g_str_equal(message->type, "pmix.lost")) {
        for (guint i = 0; server_lost_decode(message, &lost) && i < launches->len; i++)
            node_launch_lose(launches->pdata[i], &lost);
    } else if (g_str_equal(message->type, "pmix.begin")) {
        struct node_launch *launch = node_launch_begin(&server->node, message);
        if (launch)
            g_ptr_array_add(launches, launch);
        review_early(server);
    } else if (!deliver(server, message)) {
        struct message *kept = message_copy(message);
        kept->time = clock_now();
        g_queue_push_tail(&server->early, kept);
    }
}

static json_t *list_addresses(void)
{
    json_t *addresses = json_array();
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return addresses;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        char text[NI_MAXHOST];
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if ((family == AF_INET || family == AF_INET6) && !(each->ifa_flags & IFF_LOOPBACK) &&
            getnameinfo(each->ifa_addr,
                        family == AF_INET ? sizeof(struct sockaddr_in)
                                          : sizeof(struct sockaddr_in6),
                        text, sizeof text, NULL, 0, NI_NUMERICHOST) == 0)
            json_array_append_new(addresses, json_string(text));
    }
    freeifaddrs(interfaces);
    return addresses;
}

static void greet(LOOP_EVENT, void *argument)
{
    struct server *server = argument;
    json_auto_t *addresses = list_addresses();
    sender_send(server->root, server_hello_encode(&(struct server_hello){
                                  .name = server->name,
                                  .start = server->boot.start,
                                  .endpoint = port_endpoint(server->node.port),
                                  .addresses = addresses}));
    server->over |= server->reached_root_by > 0 && clock_now() > server->reached_root_by;
    review_early(server);
}

static void on_root_change(void *argument, bool up)
{
    struct server *server = argument;
    server->reached_root_by = 0;
    server->over |= !up;
}

static void reap(LOOP_EVENT, void *argument)
{
    const GPtrArray *launches = argument;
    for (guint i = 0; i < launches->len; i++)
        node_launch_reap(launches->pdata[i]);
}

static void serve(struct server *server)
{
    struct node *node = &server->node;
    struct event *reaper = evsignal_new(node->base, SIGCHLD, reap, node->launches);
    struct event *greeter = event_new(node->base, -1, EV_PERSIST, greet, server);
    evsignal_add(reaper, NULL);
    server->root =
        sender_new(node->port, server->boot.root, server->boot.patience, on_root_change, server);
    server->logins = logins_new(node->base, server->root);
    server->reached_root_by = clock_now() + MIN(server->boot.patience, EARLY_SECONDS);
    greet(-1, 0, server);
    loop_after(greeter, GREETING_SECONDS);
    while (!server->over) {
        event_base_loop(node->base, EVLOOP_ONCE);
        for (guint i = node->launches->len; i-- > 0;)
            if (node_launch_is_over(node->launches->pdata[i]))
                node_launch_free(g_ptr_array_remove_index(node->launches, i));
    }
    event_free(greeter);
    event_free(reaper);
}

/* ftrun says what each launch gets of its own variables. */
static char **copy_environment(void)
{
    char **environment = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "FTCKPT_"))
            environment = g_environ_unsetenv(environment, *name);
    return environment;
}

/* Slurm's warnings go to every process of a step, and the ranks need us while they halt. */
static void ignore_signals(bool in_step)
{
    static const int warnings[] = {SIGTERM, SIGINT, SIGUSR1, SIGUSR2};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    for (size_t i = 0; in_step && i < G_N_ELEMENTS(warnings); i++)
        signal(warnings[i], SIG_IGN);
}

/* The library has no clean end while it has clients, so all stays allocated until the exit. */
int server_run(const char *host, struct problem *problem)
{
    static struct server server;
    struct node *node = &server.node;
    struct sockaddr_in root, address;
    server.json = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    if (!server_boot_from_json(server.json, &server.boot) ||
        !endpoint_parse(server.boot.root, &root))
        return problem_set(problem, "ftrun has not said where it is");
    ignore_signals(server.boot.in_step);
    server.name = host;
    g_autofree char *scratch = g_strcompress(server.boot.scratch);
    *node = (struct node){.base = event_base_new(),
                          .directory = g_build_filename(scratch, "pmix-XXXXXX", NULL),
                          .environment = copy_environment(),
                          .launches = g_ptr_array_new()};
    getrlimit(RLIMIT_NOFILE, &node->descriptors);
    port_allow_descriptors(MORE_DESCRIPTORS);
    if (!g_mkdtemp(node->directory))
        return problem_set(problem, "cannot make a directory in %s: %s", scratch,
                           g_strerror(errno));
    if (endpoint_facing(&root, &address, problem) == 0 && requests_start(node, host, problem) == 0)
        node->port =
            port_open(node->base, server.boot.secret, address, on_message, &server, problem);
    if (node->port)
        serve(&server);
    remove_tree(node->directory);
    return node->port ? 0 : -1;
}
