#include "sidecar/bus/client.h"

#include "common/clock.h"
#include "sidecar/bus/local.h"
#include "sidecar/bus/wire.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_UNACKNOWLEDGED = 4096,
    MAX_UNACKNOWLEDGED_BYTES = 64 << 20,
    READ_SIZE = 4096,
};

static const double FIRST_RETRY = 0.005, LAST_RETRY = 0.25;

struct entry {
    STAILQ_ENTRY(entry) link;
    struct message *message;
};
STAILQ_HEAD(entries, entry);

struct bytes {
    char *data;
    size_t size;
};

struct client {
    char *directory;
    enum client_target target;
    json_t *hello;
    int fd;
    double heard, retry_at, retry_pause;
    struct bytes input, output;
    uint64_t origin, sent, acknowledged;
    size_t unacknowledged_bytes;
    struct entries unacknowledged, received;
};

static void push(struct entries *entries, struct message *message)
{
    struct entry *entry = or_abort(malloc(sizeof *entry));
    entry->message = message;
    STAILQ_INSERT_TAIL(entries, entry, link);
}

static struct message *pop(struct entries *entries)
{
    struct entry *entry = STAILQ_FIRST(entries);
    if (!entry)
        return NULL;
    STAILQ_REMOVE_HEAD(entries, link);
    struct message *message = entry->message;
    free(entry);
    return message;
}

static void append(struct bytes *bytes, const void *data, size_t size)
{
    bytes->data = or_abort(realloc(bytes->data, bytes->size + size));
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static void consume(struct bytes *bytes, size_t size)
{
    bytes->size -= size;
    if (bytes->size > 0) {
        memmove(bytes->data, bytes->data + size, bytes->size);
        return;
    }
    free(bytes->data);
    bytes->data = NULL;
}

char *client_base_directory(char path[PATH_MAX])
{
    const char *chosen = getenv("FTCKPT_RUN_DIR");
    if (chosen && *chosen)
        snprintf(path, PATH_MAX, "%s", chosen);
    else
        snprintf(path, PATH_MAX, "/tmp/ftckpt-%u", (unsigned)geteuid());
    return path;
}

static void find_socket(const struct client *client, char path[PATH_MAX])
{
    if (client->target != CLIENT_TO_NODE) {
        snprintf(path, PATH_MAX, "%s%s", client->directory,
                 client->target == CLIENT_TO_ROOT ? "/" LOCAL_ROOT_SOCKET : "");
        return;
    }
    /* Slurm can run several nodes under one host name. */
    const char *node = getenv("SLURMD_NODENAME");
    snprintf(path, PATH_MAX, "%s/" LOCAL_NODE_PREFIX "%s", client->directory, node ? node : "");
    if (access(path, F_OK) == 0)
        return;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    snprintf(path, PATH_MAX, "%s/" LOCAL_HOST_PREFIX "%s", client->directory, host);
}

static void queue_frame(struct client *client, enum hop_kind kind, const struct message *message)
{
    struct hop hop = {
        .kind = kind,
        .stream = client->origin,
        .sequence = message ? message->number : 0,
        .floor = client->acknowledged + 1,
    };
    size_t size;
    void *frame = wire_encode(&hop, message, &size);
    append(&client->output, frame, size);
    free(frame);
}

static void disconnect(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
    consume(&client->input, client->input.size);
    consume(&client->output, client->output.size);
    client->retry_at = clock_now() + client->retry_pause;
    if (client->retry_pause < LAST_RETRY)
        client->retry_pause *= 1.5;
}

static bool is_trusted(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

/* Fails only if the socket is another user's. */
static int try_connect(struct client *client, struct problem *problem)
{
    char path[PATH_MAX];
    find_socket(client, path);
    client->fd = local_connect(path);
    bool foreign = client->fd >= 0 ? !is_trusted(client->fd) : errno == EACCES;
    if (client->fd < 0 || foreign) {
        disconnect(client);
        return foreign ? problem_set(problem, "%s belongs to another user", path) : 0;
    }
    struct message *hello = message_new("client.hello", json_incref(client->hello));
    if (wire_accepts(hello))
        queue_frame(client, HOP_CONTROL, hello);
    message_unref(hello);
    for (struct entry *entry = STAILQ_FIRST(&client->unacknowledged); entry;
         entry = STAILQ_NEXT(entry, link))
        queue_frame(client, HOP_DATA, entry->message);
    return 0;
}

/* A failure is left for the reading side, which first takes what the daemon said last. */
static void write_output(struct client *client)
{
    if (client->fd < 0 || client->output.size == 0)
        return;
    ssize_t written = send(client->fd, client->output.data, client->output.size, MSG_NOSIGNAL);
    if (written > 0)
        consume(&client->output, (size_t)written);
}

static void take_frame(struct client *client, const struct hop *hop, struct message *message)
{
    client->heard = clock_now();
    client->retry_pause = FIRST_RETRY;
    if (message)
        push(&client->received, message);
    if (hop->kind == HOP_BEAT)
        queue_frame(client, HOP_BEAT, NULL);
    while (hop->kind == HOP_ACK && client->acknowledged < hop->floor &&
           client->acknowledged < client->sent) {
        struct message *done = pop(&client->unacknowledged);
        client->unacknowledged_bytes -= wire_weight(done);
        message_unref(done);
        client->acknowledged++;
    }
}

static int parse_input(struct client *client)
{
    while (client->input.size >= WIRE_PREFIX_SIZE) {
        size_t size = wire_frame_size(client->input.data);
        if (size > client->input.size)
            break;
        struct hop hop;
        struct message *message;
        if (wire_decode(client->input.data, size, &hop, &message) < 0)
            return -1;
        take_frame(client, &hop, message);
        consume(&client->input, size);
    }
    return 0;
}

static void read_input(struct client *client)
{
    char piece[READ_SIZE];
    ssize_t size = read(client->fd, piece, sizeof piece);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size > 0)
        append(&client->input, piece, (size_t)size);
    if (size <= 0 || parse_input(client) < 0)
        disconnect(client);
}

struct pollfd client_pollfd(const struct client *client)
{
    return (struct pollfd){client->fd, client->output.size ? POLLIN | POLLOUT : POLLIN, 0};
}

static int milliseconds_until(double moment)
{
    double left = (moment - clock_now()) * 1000;
    if (left <= 0)
        return 0;
    return left < 3600e3 ? (int)left + 1 : 3600 * 1000;
}

int client_poll_timeout(const struct client *client)
{
    if (!STAILQ_EMPTY(&client->received))
        return 0;
    return client->fd < 0 ? milliseconds_until(client->retry_at) : -1;
}

/* Does what can be done, waiting for it until `deadline`. False once that has passed idly. */
static bool advance(struct client *client, double deadline)
{
    if (client->fd < 0 && clock_now() >= client->retry_at)
        try_connect(client, NULL);
    write_output(client);
    bool retry_first = client->fd < 0 && client->retry_at < deadline;
    struct pollfd watched = client_pollfd(client);
    poll(&watched, 1, milliseconds_until(retry_first ? client->retry_at : deadline));
    bool readable = watched.revents & ~POLLOUT;
    if (readable)
        read_input(client);
    write_output(client);
    return readable || clock_now() < deadline;
}

struct client *client_open(const char *directory, enum client_target target,
                           const char *const *prefixes, json_t *greeting, struct problem *problem)
{
    struct client *client = or_abort(malloc(sizeof *client));
    *client = (struct client){
        .directory = or_abort(strdup(directory)),
        .target = target,
        .hello = or_abort(json_pack("{s:[]}", "prefixes")),
        .heard = clock_now(),
        .retry_pause = FIRST_RETRY,
        .origin = wire_random_id(),
    };
    STAILQ_INIT(&client->unacknowledged);
    STAILQ_INIT(&client->received);
    for (; prefixes && *prefixes; prefixes++)
        json_array_append_new(json_object_get(client->hello, "prefixes"), json_string(*prefixes));
    json_object_set_new(client->hello, "greeting", greeting ? greeting : json_object());
    if (try_connect(client, problem) < 0) {
        client_close(client);
        return NULL;
    }
    write_output(client);
    return client;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    disconnect(client);
    for (struct message *message; (message = pop(&client->unacknowledged));)
        message_unref(message);
    for (struct message *message; (message = pop(&client->received));)
        message_unref(message);
    json_decref(client->hello);
    free(client->directory);
    free(client);
}

int client_send(struct client *client, const char *to, struct message *message)
{
    message_set_name(&message->to, to);
    if (!wire_accepts(message) || client->sent - client->acknowledged >= MAX_UNACKNOWLEDGED ||
        client->unacknowledged_bytes >= MAX_UNACKNOWLEDGED_BYTES) {
        message_unref(message);
        return -1;
    }
    message->origin = client->origin;
    message->number = ++client->sent;
    message->time = clock_wall();
    client->unacknowledged_bytes += wire_weight(message);
    push(&client->unacknowledged, message);
    if (client->fd >= 0)
        queue_frame(client, HOP_DATA, message);
    write_output(client);
    return 0;
}

struct message *client_receive(struct client *client, double seconds)
{
    double deadline = clock_now() + seconds;
    while (STAILQ_EMPTY(&client->received) && advance(client, deadline))
        continue;
    return pop(&client->received);
}

int client_flush(struct client *client, double seconds)
{
    double deadline = clock_now() + seconds;
    do
        if (client->acknowledged < client->sent)
            advance(client, deadline);
    while (client->acknowledged < client->sent && clock_now() < deadline);
    return client->acknowledged == client->sent ? 0 : -1;
}

static struct message *take_reply(struct client *client, uint64_t number)
{
    for (struct entry *entry = STAILQ_FIRST(&client->received); entry;
         entry = STAILQ_NEXT(entry, link)) {
        struct message *message = entry->message;
        if ((message->flags & FLAG_REPLY) && message->answers == number) {
            STAILQ_REMOVE(&client->received, entry, entry, link);
            free(entry);
            return message;
        }
    }
    return NULL;
}

struct message *client_request(struct client *client, const char *to, struct message *request,
                               double seconds, struct problem *problem)
{
    if (client_send(client, to, request) < 0) {
        problem_describe(problem, "the request is too large, or too many are waiting");
        return NULL;
    }
    double deadline = clock_now() + seconds;
    struct message *reply;
    while (!(reply = take_reply(client, client->sent)) && clock_now() < deadline)
        advance(client, deadline);
    if (reply && !json_object_get(reply->body, "error"))
        return reply;
    if (reply)
        problem_describe(problem, "%s", message_text(reply, "error"));
    else if (client->fd < 0)
        problem_describe(problem, "no daemon listens in %s", client->directory);
    else
        problem_describe(problem, "no answer came within %g s", seconds);
    message_unref(reply);
    return NULL;
}

bool client_connected(const struct client *client)
{
    return client->fd >= 0;
}

double client_silence(const struct client *client)
{
    return clock_now() - client->heard;
}
