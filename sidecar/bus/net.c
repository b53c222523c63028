#include "sidecar/bus/net.h"

#include "sidecar/bus/wire.h"
#include "sidecar/util/loop.h"

#include <errno.h>
#include <glib.h>
#include <zmq.h>

enum {
    KEY_BYTES = 32,
    FRAMES_PER_TURN = 128,
    RECEIVE_QUEUE = 64, /* frames from one connection; TCP holds back the rest */
    SPARE_SOCKETS = 1024,
    LINGER_MS = 100,
};

/*
 * ZMQ_FD is edge-triggered, and any call on the socket can swallow the edge. So each callback
 * drains its socket, and whoever else touches one asks for ZMQ_EVENTS afterwards.
 */
struct watched {
    void *socket;
    struct event *edge, *again;
};

struct net {
    struct event_base *base;
    void *context;
    char secret[NET_KEY_SIZE], public_key[NET_KEY_SIZE];
    struct watched authenticator;
};

struct listener {
    struct watched frames, failures;
    listener_frame_f on_frame;
    void *argument;
    uint64_t refusals;
};

struct link {
    struct watched out;
    link_change_f on_change;
    void *argument;
    bool up;
};

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static int watch(struct watched *watched, struct net *net, int type, event_callback_fn callback,
                 void *argument)
{
    watched->socket = zmq_socket(net->context, type);
    if (!watched->socket)
        return -1;
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(watched->socket, ZMQ_FD, &fd, &size);
    set_option(watched->socket, ZMQ_LINGER, 0);
    watched->edge = event_new(net->base, fd, EV_READ | EV_PERSIST, callback, argument);
    watched->again = evtimer_new(net->base, callback, argument);
    event_add(watched->edge, NULL);
    loop_soon(watched->again);
    return 0;
}

static void unwatch(struct watched *watched)
{
    loop_free(watched->edge);
    loop_free(watched->again);
    if (watched->socket)
        zmq_close(watched->socket);
}

static bool is_ready(const struct watched *watched, int wanted)
{
    int events = 0;
    size_t size = sizeof events;
    while (zmq_getsockopt(watched->socket, ZMQ_EVENTS, &events, &size) < 0 && errno == EINTR)
        continue;
    return events & wanted;
}

int net_make_secret(char secret[NET_KEY_SIZE], struct problem *problem)
{
    char public_key[NET_KEY_SIZE];
    if (zmq_curve_keypair(public_key, secret) < 0)
        return problem_set(problem, "this ZeroMQ was built without CURVE security");
    return 0;
}

int net_public_key(const char *secret, char public_key[NET_KEY_SIZE], struct problem *problem)
{
    if (strlen(secret) != NET_KEY_SIZE - 1 || zmq_curve_public(public_key, secret) < 0)
        return problem_set(problem, "the key is not 40 characters of Z85");
    return 0;
}

/* ZeroMQ RFC 27. Without this handler, CURVE would let any key in. */
static void authenticate(LOOP_EVENT, void *argument)
{
    enum {
        REQUEST_ID = 1,
        CLIENT_KEY = 6,
        FIELDS
    };
    struct net *net = argument;
    void *socket = net->authenticator.socket;
    uint8_t allowed[KEY_BYTES];
    zmq_z85_decode(allowed, net->public_key);
    while (is_ready(&net->authenticator, ZMQ_POLLIN)) {
        char fields[FIELDS][64];
        int sizes[FIELDS] = {0}, more = 1;
        size_t size = sizeof more;
        for (int field = 0; more; field = MIN(field + 1, CLIENT_KEY)) {
            sizes[field] = zmq_recv(socket, fields[field], sizeof fields[field], ZMQ_DONTWAIT);
            zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &size);
        }
        bool known =
            sizes[CLIENT_KEY] == KEY_BYTES && memcmp(fields[CLIENT_KEY], allowed, KEY_BYTES) == 0;
        zmq_send(socket, "1.0", 3, ZMQ_SNDMORE);
        zmq_send(socket, fields[REQUEST_ID], (size_t)CLAMP(sizes[REQUEST_ID], 0, 64), ZMQ_SNDMORE);
        zmq_send(socket, known ? "200" : "400", 3, ZMQ_SNDMORE);
        zmq_send(socket, "", 0, ZMQ_SNDMORE);
        zmq_send(socket, "", 0, ZMQ_SNDMORE);
        zmq_send(socket, "", 0, 0);
    }
}

struct net *net_new(struct event_base *base, const char *secret, size_t max_links,
                    struct problem *problem)
{
    struct net *net = g_new0(struct net, 1);
    net->base = base;
    if (net_public_key(secret, net->public_key, problem) < 0) {
        g_free(net);
        return NULL;
    }
    g_strlcpy(net->secret, secret, sizeof net->secret);
    net->context = zmq_ctx_new();
    if (!net->context ||
        zmq_ctx_set(net->context, ZMQ_MAX_SOCKETS, (int)max_links + SPARE_SOCKETS) < 0 ||
        watch(&net->authenticator, net, ZMQ_REP, authenticate, net) < 0 ||
        zmq_bind(net->authenticator.socket, "inproc://zeromq.zap.01") < 0) {
        problem_describe(problem, "cannot start ZeroMQ: %s", zmq_strerror(errno));
        net_free(net);
        return NULL;
    }
    return net;
}

void net_free(struct net *net)
{
    if (!net)
        return;
    unwatch(&net->authenticator);
    while (net->context && zmq_ctx_term(net->context) < 0 && errno == EINTR)
        continue;
    explicit_bzero(net->secret, sizeof net->secret);
    g_free(net);
}

/* Gives each waiting frame to `take`, or as many as is fair for one turn of the loop. */
static void drain(struct watched *watched, struct listener *listener,
                  void (*take)(struct listener *listener, zmq_msg_t *frame))
{
    for (int budget = FRAMES_PER_TURN; budget > 0; budget--) {
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        bool got = zmq_msg_recv(&frame, watched->socket, ZMQ_DONTWAIT) >= 0;
        bool empty = !got && errno != EINTR;
        if (got)
            take(listener, &frame);
        zmq_msg_close(&frame);
        if (empty)
            return;
    }
    loop_soon(watched->again);
}

static void take_frame(struct listener *listener, zmq_msg_t *frame)
{
    listener->on_frame(listener->argument, zmq_msg_data(frame), zmq_msg_size(frame));
}

static void take_failure(struct listener *listener, zmq_msg_t *frame)
{
    listener->refusals += !zmq_msg_more(frame);
}

static void receive_frames(LOOP_EVENT, void *argument)
{
    struct listener *listener = argument;
    drain(&listener->frames, listener, take_frame);
}

static void receive_failures(LOOP_EVENT, void *argument)
{
    struct listener *listener = argument;
    drain(&listener->failures, listener, take_failure);
}

static int count_failures(struct listener *listener, struct net *net)
{
    g_autofree char *name = g_strdup_printf("inproc://%" G_GUINT64_FORMAT, wire_random_id());
    int events = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                 ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    if (zmq_socket_monitor(listener->frames.socket, name, events) < 0 ||
        watch(&listener->failures, net, ZMQ_PAIR, receive_failures, listener) < 0)
        return -1;
    /* A full queue would block ZeroMQ's own thread. */
    set_option(listener->failures.socket, ZMQ_RCVHWM, 0);
    return zmq_connect(listener->failures.socket, name);
}

static int secure_server(void *socket, const struct net *net)
{
    /* Above the limit of a frame, so that one a little too large is seen and counted. */
    int64_t largest = 2 * (int64_t)WIRE_MAX_FRAME;
    int yes = 1;
    set_option(socket, ZMQ_RCVHWM, RECEIVE_QUEUE);
    set_option(socket, ZMQ_BACKLOG, 4096);
    set_option(socket, ZMQ_TCP_KEEPALIVE, 1);
    set_option(socket, ZMQ_TCP_KEEPALIVE_IDLE, 300);
    return zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest) |
           zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) |
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, net->secret, NET_KEY_SIZE) |
           zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "ftckpt", strlen("ftckpt"));
}

struct listener *listener_new(struct net *net, listener_frame_f on_frame, void *argument,
                              struct problem *problem)
{
    struct listener *listener = g_new0(struct listener, 1);
    listener->on_frame = on_frame;
    listener->argument = argument;
    if (watch(&listener->frames, net, ZMQ_PULL, receive_frames, listener) < 0 ||
        secure_server(listener->frames.socket, net) < 0 || count_failures(listener, net) < 0) {
        problem_describe(problem, "cannot make a secure socket: %s", zmq_strerror(errno));
        listener_free(listener);
        return NULL;
    }
    return listener;
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->frames.socket)
        zmq_socket_monitor(listener->frames.socket, NULL, 0);
    unwatch(&listener->frames);
    unwatch(&listener->failures);
    g_free(listener);
}

static char *url_of(const struct sockaddr_in *endpoint)
{
    char text[ENDPOINT_TEXT_SIZE];
    return g_strconcat("tcp://", endpoint_format(endpoint, text), NULL);
}

int listener_bind(struct listener *listener, struct sockaddr_in *endpoint, struct problem *problem)
{
    g_autofree char *url = url_of(endpoint);
    char bound[64];
    size_t size = sizeof bound;
    if (zmq_bind(listener->frames.socket, url) < 0 ||
        zmq_getsockopt(listener->frames.socket, ZMQ_LAST_ENDPOINT, bound, &size) < 0 ||
        !endpoint_parse(bound + strlen("tcp://"), endpoint))
        return problem_set(problem, "cannot listen on %s: %s", url, zmq_strerror(errno));
    loop_soon(listener->frames.again);
    return 0;
}

uint64_t listener_refusals(const struct listener *listener)
{
    return listener->refusals;
}

/* With ZMQ_IMMEDIATE and no queue limit, a socket is writable exactly while it is connected. */
static void check_link(LOOP_EVENT, void *argument)
{
    struct link *link = argument;
    bool up = is_ready(&link->out, ZMQ_POLLOUT);
    if (up == link->up)
        return;
    link->up = up;
    link->on_change(link->argument, up);
}

struct link *link_new(struct net *net, const struct sockaddr_in *endpoint, double patience,
                      link_change_f on_change, void *argument)
{
    struct link *link = g_new0(struct link, 1);
    link->on_change = on_change;
    link->argument = argument;
    if (watch(&link->out, net, ZMQ_PUSH, check_link, link) < 0) {
        link_free(link);
        return NULL;
    }
    void *socket = link->out.socket;
    int patience_ms = (int)CLAMP(patience * 1000, 1000, 3600e3);
    set_option(socket, ZMQ_IMMEDIATE, 1);
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_LINGER, LINGER_MS);
    set_option(socket, ZMQ_RECONNECT_IVL, 50);
    set_option(socket, ZMQ_RECONNECT_IVL_MAX, patience_ms / 5);
    set_option(socket, ZMQ_CONNECT_TIMEOUT, patience_ms);
    set_option(socket, ZMQ_TCP_MAXRT, patience_ms);
    g_autofree char *url = url_of(endpoint);
    if (zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, net->public_key, NET_KEY_SIZE) < 0 ||
        zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, net->public_key, NET_KEY_SIZE) < 0 ||
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, net->secret, NET_KEY_SIZE) < 0 ||
        zmq_connect(socket, url) < 0) {
        link_free(link);
        return NULL;
    }
    return link;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    unwatch(&link->out);
    g_free(link);
}

bool link_is_up(const struct link *link)
{
    return link && link->up;
}

static void release_frame(void *frame, void *hint G_GNUC_UNUSED)
{
    free(frame);
}

int link_send(struct link *link, void *frame, size_t size)
{
    zmq_msg_t outgoing;
    if (!link_is_up(link) || zmq_msg_init_data(&outgoing, frame, size, release_frame, NULL) < 0) {
        free(frame);
        return -1;
    }
    int result = zmq_msg_send(&outgoing, link->out.socket, ZMQ_DONTWAIT);
    if (result < 0)
        zmq_msg_close(&outgoing);
    loop_soon(link->out.again);
    return result < 0 ? -1 : 0;
}
