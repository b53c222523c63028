/*
 * Where an agent such as ssh starts the servers, ftrun runs it for the first few dozen, and each
 * server that is up for as many more. Where that fails, ftrun tries by itself.
 */
#include "sidecar/pmix/pool.h"

#include "common/clock.h"
#include "diag/glib_additions.h"
#include "sidecar/pmix/port.h"
#include "sidecar/util/json.h"
#include "sidecar/util/loop.h"
#include "sidecar/util/shipped.h"
#include "sidecar/util/slurm_step.h"
#include "sidecar/util/srun_command.h"

enum {
    LOGINS_AT_ONCE = 64,
    AGENTS_PER_HOST = 32,
    DESCRIPTORS_PER_HOST = 8
};

static const double END_SECONDS = 1, GLANCE_SECONDS = 0.005;

struct server {
    struct server_pool *pool;
    struct host *host;
    enum server_state state;
    int start;             /* the number of its start; 0 while it waits for one */
    struct server *parent; /* that logs in for it, until it is up; or NULL */
    int children;          /* that it has logged in for */
    bool has_failed;       /* at its last start */
    char *endpoint, *failure;
    json_t *addresses;
    struct sender *sender; /* from its greeting on */
};

/* One ssh or srun. */
struct starter {
    struct server_pool *pool;
    int number;
    struct remote_shell *shell;
    struct slurm_step *step;
};

struct server_pool {
    struct pool_order order;
    char secret[NET_KEY_SIZE];
    char *program;
    char **agent, **srun_options;
    struct port *port;
    struct server *servers; /* by host */
    GPtrArray *starters;
    GQueue waiting; /* servers, for their turn to log in */
    GQueue parents; /* servers that were up, and may have room for more children */
    int starts;
    int logins, delegated; /* under way: ftrun's own, and those of servers */
    struct event *proceed;
    bool ending;
};

static bool is_logging_in(const struct server *server)
{
    return server->state == SERVER_STARTING && server->start;
}

static void end_login(struct server *server, bool has_succeeded)
{
    const struct server *parent = g_steal_pointer(&server->parent);
    --*(parent ? &server->pool->delegated : &server->pool->logins);
    if (parent && !has_succeeded && parent->state == SERVER_UP)
        sender_send(parent->sender, login_order_encode(&(struct login_order){
                                        .name = server->host->name, .start = server->start}));
}

static void set_state(struct server *server, enum server_state state)
{
    if (is_logging_in(server))
        end_login(server, state == SERVER_UP);
    server->has_failed = server->state == SERVER_FAILED;
    server->state = state;
    server->children = 0;
    loop_soon(server->pool->proceed);
    if (state == SERVER_UP) {
        g_queue_push_tail(&server->pool->parents, server);
        return;
    }
    server->start = 0;
    g_clear_pointer(&server->sender, sender_free);
    g_clear_pointer(&server->endpoint, g_free);
    g_clear_pointer(&server->failure, g_free);
}

static void fail(struct server *server, const char *why)
{
    set_state(server, SERVER_FAILED);
    server->failure = g_strdup(why);
}

static void forget(struct server *server)
{
    struct server_pool *pool = server->pool;
    bool is_parent = server->children > 0;
    set_state(server, SERVER_ABSENT);
    for (int i = 0; is_parent && i < hosts_count(pool->order.hosts); i++)
        if (pool->servers[i].parent == server)
            fail(&pool->servers[i], "the server that was to start it has ended");
}

static void on_link_change(void *argument, bool up)
{
    struct server *server = argument;
    const struct server_pool *pool = server->pool;
    if (!up && server->state == SERVER_STARTING) {
        fail(server, "it cannot be reached");
        return;
    }
    if (!up && !pool->ending)
        pool->order.on_end(pool->order.argument, server->host);
    if (up)
        set_state(server, SERVER_UP);
    else
        forget(server);
}

/* NULL unless that start of it is still under way. */
static struct server *find_starting(const struct server_pool *pool, const char *name, int start)
{
    const struct host *host = hosts_find(pool->order.hosts, name);
    struct server *server = host ? &pool->servers[host->index] : NULL;
    return server && is_logging_in(server) && server->start == start ? server : NULL;
}

static void fail_start(const struct server_pool *pool, const char *name, int start, const char *why)
{
    struct server *server = find_starting(pool, name, start);
    if (server)
        fail(server, why);
}

static void on_message(void *argument, const struct message *message)
{
    struct server_pool *pool = argument;
    struct login_ended ended;
    if (g_str_equal(message->type, "pmix.logout")) {
        if (login_ended_decode(message, &ended))
            fail_start(pool, ended.name, ended.start, ended.why);
        return;
    }
    struct server_hello hello;
    struct server *server =
        server_hello_decode(message, &hello) ? find_starting(pool, hello.name, hello.start) : NULL;
    if (!server || server->sender)
        return;
    server->endpoint = g_strdup(hello.endpoint);
    json_decref(server->addresses);
    server->addresses = json_incref((json_t *)hello.addresses);
    server->sender = sender_new(pool->port, hello.endpoint, SENDER_PATIENT, on_link_change, server);
}

static void free_starter(void *argument)
{
    struct starter *starter = argument;
    g_clear_pointer(&starter->shell, remote_shell_free);
    g_clear_pointer(&starter->step, slurm_step_free);
    g_free(starter);
}

/* A server that is up does not need it any more. */
static void on_starter_end(void *argument, const char *why)
{
    struct starter *starter = argument;
    struct server_pool *pool = starter->pool;
    for (int i = 0; i < hosts_count(pool->order.hosts); i++)
        if (is_logging_in(&pool->servers[i]) && pool->servers[i].start == starter->number)
            fail(&pool->servers[i], why);
    g_ptr_array_remove_fast(pool->starters, starter);
}

static void on_shell_end(void *starter, struct remote_shell *shell G_GNUC_UNUSED,
                         bool failed G_GNUC_UNUSED, const char *why)
{
    on_starter_end(starter, why);
}

static void on_task_end(void *argument, const char *name, const char *why)
{
    const struct starter *starter = argument;
    fail_start(starter->pool, name, starter->number, why);
}

/* The daemons' step passes these on. */
static void on_step_signal(void *argument G_GNUC_UNUSED, int number G_GNUC_UNUSED)
{
}

static char *make_boot_line(const struct server_pool *pool, int start)
{
    g_autofree char *scratch = g_strescape(pool->order.scratch, NULL);
    json_auto_t *boot =
        server_boot_to_json(&(struct server_boot){.secret = pool->secret,
                                                  .root = port_endpoint(pool->port),
                                                  .scratch = scratch,
                                                  .patience = pool->order.patience,
                                                  .start = start,
                                                  .in_step = pool->srun_options != NULL});
    char *text = json_dumps(boot, JSON_COMPACT), *line = g_strconcat(text, "\n", NULL);
    free(text);
    return line;
}

static char **make_command(const struct server_pool *pool, const struct host *host)
{
    g_auto(GStrv) login = host_login(host);
    g_auto(GStrv) shell = remote_shell_command(
        hosts_are_local(pool->order.hosts) ? NULL : pool->agent, host->name, login, pool->program);
    g_autoptr(GPtrArray) words = words_new();
    words_append(words, (const char *const *)shell);
    words_add(words, host->name);
    return words_end(words);
}

static void log_in(struct starter *starter, const struct host *host, const char *line,
                   struct problem *problem)
{
    const struct server_pool *pool = starter->pool;
    g_auto(GStrv) command = make_command(pool, host);
    starter->shell =
        remote_shell_start(pool->order.base, command, line, NULL, on_shell_end, starter, problem);
}

static void start_step(struct starter *starter, const GPtrArray *servers, const char *line,
                       struct problem *problem)
{
    const struct server_pool *pool = starter->pool;
    g_autofree const char **names = g_new(const char *, servers->len);
    for (guint i = 0; i < servers->len; i++)
        names[i] = ((const struct server *)servers->pdata[i])->host->name;
    g_autofree char *program = g_shell_quote(pool->program);
    g_autofree char *command = g_strconcat(program, " --boot \"$node\"", NULL);
    struct slurm_step_order order = {.name = SERVER_PROGRAM,
                                     .hosts = names,
                                     .count = servers->len,
                                     .command = command,
                                     .input = line,
                                     .on_task_end = on_task_end,
                                     .on_signal = on_step_signal,
                                     .on_exit = on_starter_end,
                                     .argument = starter};
    starter->step = slurm_step_start_with(pool->order.base, &order,
                                          (const char *const *)pool->srun_options, problem);
}

static void start_together(struct server_pool *pool, const GPtrArray *servers)
{
    struct starter *starter = g_new(struct starter, 1);
    *starter = (struct starter){.pool = pool, .number = ++pool->starts};
    g_ptr_array_add(pool->starters, starter);
    for (guint i = 0; i < servers->len; i++)
        ((struct server *)servers->pdata[i])->start = starter->number;
    pool->logins += (int)servers->len;
    g_autofree char *line = make_boot_line(pool, starter->number);
    struct problem problem;
    if (pool->srun_options)
        start_step(starter, servers, line, &problem);
    else
        log_in(starter, ((const struct server *)servers->pdata[0])->host, line, &problem);
    if (!starter->shell && !starter->step)
        on_starter_end(starter, problem.text);
}

static void delegate(struct server *server, struct server *parent)
{
    struct server_pool *pool = server->pool;
    server->start = ++pool->starts;
    server->parent = parent;
    parent->children++;
    pool->delegated++;
    g_auto(GStrv) words = make_command(pool, server->host);
    json_auto_t *command = json_from_paths(words, g_strv_length(words));
    g_autofree char *line = make_boot_line(pool, server->start);
    sender_send(parent->sender, login_order_encode(&(struct login_order){
                                    server->host->name, server->start, command, line}));
}

static struct server *find_parent(struct server_pool *pool)
{
    for (struct server *server; (server = g_queue_peek_head(&pool->parents));
         g_queue_pop_head(&pool->parents))
        if (server->state == SERVER_UP && server->children < AGENTS_PER_HOST)
            return server;
    return NULL;
}

/* Returns false if it must wait for other logins to end. */
static bool start_alone(struct server *server)
{
    struct server_pool *pool = server->pool;
    bool wants_parent = !pool->srun_options && pool->starters->len >= AGENTS_PER_HOST &&
                        !server->has_failed && remote_shell_works_between_nodes() &&
                        !host_is_local(server->host->name);
    struct server *parent = wants_parent ? find_parent(pool) : NULL;
    if (parent) {
        delegate(server, parent);
        return true;
    }
    if (wants_parent ? pool->logins + pool->delegated > 0 : pool->logins >= LOGINS_AT_ONCE)
        return false;
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, server);
    start_together(pool, one);
    return true;
}

static void proceed(LOOP_EVENT, void *argument)
{
    struct server_pool *pool = argument;
    for (struct server *server; !pool->ending && (server = g_queue_peek_head(&pool->waiting));
         g_queue_pop_head(&pool->waiting))
        if (server->state == SERVER_STARTING && !server->start && !start_alone(server))
            return;
}

void pool_start(struct server_pool *pool, const GPtrArray *hosts)
{
    g_autoptr(GHashTable) steps =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < hosts->len; i++) {
        struct server *server = &pool->servers[((const struct host *)hosts->pdata[i])->index];
        if (server->state == SERVER_STARTING || server->state == SERVER_UP)
            continue;
        /* One node fails a whole step, so the second try is alone. */
        bool shares = pool->srun_options && server->state != SERVER_FAILED;
        void *component = GINT_TO_POINTER(shares ? slurm_find_node(server->host->name) + 1 : 0);
        set_state(server, SERVER_STARTING);
        if (component && !g_hash_table_contains(steps, component))
            g_hash_table_insert(steps, component, g_ptr_array_new());
        if (component)
            g_ptr_array_add(g_hash_table_lookup(steps, component), server);
        else
            g_queue_push_tail(&pool->waiting, server);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, steps);
    for (void *servers; g_hash_table_iter_next(&each, NULL, &servers);)
        start_together(pool, servers);
}

void pool_drop(struct server_pool *pool, const struct host *host)
{
    struct server *server = &pool->servers[host->index];
    if (server->sender)
        sender_send(server->sender, server_end_encode(&(struct server_end){"it was given up"}));
    if (server->state == SERVER_STARTING)
        fail(server, "no word came from it");
    else
        forget(server);
}

struct server_pool *pool_new(const struct pool_order *order, struct problem *problem)
{
    struct server_pool *pool = g_new(struct server_pool, 1);
    *pool = (struct server_pool){
        .order = *order,
        .program = sibling_program(SERVER_PROGRAM),
        .agent = remote_shell_find(order->agent, problem),
        .srun_options = order->srun_options ? g_strsplit(order->srun_options, " ", 0) : NULL,
        .servers = g_new0(struct server, order->hosts->all->len),
        .starters = g_ptr_array_new_with_free_func(free_starter),
        .proceed = evtimer_new(order->base, proceed, pool)};
    for (int i = 0; i < hosts_count(order->hosts); i++)
        pool->servers[i] = (struct server){.pool = pool, .host = hosts_at(order->hosts, i)};
    port_allow_descriptors(DESCRIPTORS_PER_HOST * hosts_count(order->hosts));
    if (pool->agent && net_make_secret(pool->secret, problem) == 0)
        pool->port =
            port_open(order->base, pool->secret, order->address, on_message, pool, problem);
    if (!pool->port)
        g_clear_pointer(&pool, pool_free);
    return pool;
}

/* An srun that is killed cannot tell Slurm that its step is over. */
static bool is_busy(const struct server_pool *pool)
{
    for (int i = 0; i < hosts_count(pool->order.hosts); i++)
        if (pool->servers[i].state == SERVER_UP)
            return true;
    return pool->srun_options && pool->starters->len > 0;
}

void pool_free(struct server_pool *pool)
{
    if (!pool)
        return;
    pool->ending = true;
    for (int i = 0; i < hosts_count(pool->order.hosts); i++)
        if (pool->servers[i].parent)
            forget(&pool->servers[i]);
    pool_broadcast(pool, server_end_encode(&(struct server_end){"the job is over"}));
    for (double since = clock_now(); is_busy(pool) && clock_now() < since + END_SECONDS;) {
        loop_after(pool->proceed, GLANCE_SECONDS);
        event_base_loop(pool->order.base, EVLOOP_ONCE);
    }
    for (int i = 0; i < hosts_count(pool->order.hosts); i++) {
        set_state(&pool->servers[i], SERVER_ABSENT);
        json_decref(pool->servers[i].addresses);
    }
    g_ptr_array_unref(pool->starters);
    g_queue_clear(&pool->waiting);
    g_queue_clear(&pool->parents);
    port_close(pool->port);
    event_free(pool->proceed);
    g_strfreev(pool->agent);
    g_strfreev(pool->srun_options);
    g_free(pool->program);
    g_free(pool->servers);
    g_free(pool);
}

enum server_state pool_state(const struct server_pool *pool, const struct host *host)
{
    return pool->servers[host->index].state;
}

const char *pool_failure(const struct server_pool *pool, const struct host *host)
{
    return pool->servers[host->index].failure;
}

const char *pool_endpoint(const struct server_pool *pool, const struct host *host)
{
    return pool_state(pool, host) == SERVER_UP ? pool->servers[host->index].endpoint : "";
}

void pool_broadcast(const struct server_pool *pool, struct message *message)
{
    for (int i = 0; i < hosts_count(pool->order.hosts); i++)
        if (pool->servers[i].state == SERVER_UP)
            sender_send(pool->servers[i].sender, message_ref(message));
    message_unref(message);
}

static bool is_among(const json_t *address, const json_t *addresses)
{
    for (size_t i = 0; i < json_array_size(addresses); i++)
        if (json_equal(json_array_get(addresses, i), address))
            return true;
    return false;
}

json_t *pool_list_own_addresses(const struct server_pool *pool, const struct host *host)
{
    const json_t *addresses = pool->servers[host->index].addresses;
    json_t *own = json_array();
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        json_t *address = json_array_get(addresses, i);
        bool is_shared = false;
        for (int other = 0; other < hosts_count(pool->order.hosts) && !is_shared; other++)
            is_shared = other != host->index && is_among(address, pool->servers[other].addresses);
        if (!is_shared)
            json_array_append(own, address);
    }
    return own;
}

json_t *pool_describe_front(const struct server_pool *pool, const json_t *plan)
{
    return front_boot_to_json(&(struct front_boot){pool->secret, port_endpoint(pool->port), plan});
}
