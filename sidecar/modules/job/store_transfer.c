/*
 * The library fetches stores only from hosts that run a worker. A node that has lost its workers,
 * but is alive, sends its stores to the hosts that take them over. It keeps its own copy.
 */
#include "libftckpt/store/pages.h"
#include "libftckpt/store/store.h"
#include "sidecar/modules/job/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1 << 20,
    BACKLOG_BYTES = 16 << 20,
};

struct parcel {
    char *path, *host;
    int rank, number;
    off_t sent;
};

struct courier {
    struct module *module;
    char *path;
    struct module_timer *timer;

    int64_t request; /* 0 while there is nothing to send */
    GQueue parcels;
    int unconfirmed;
};

static void free_parcel(void *data)
{
    struct parcel *parcel = data;
    g_free(parcel->path);
    g_free(parcel->host);
    g_free(parcel);
}

static void finish(struct courier *courier, const char *error)
{
    job_answer(courier->module, courier->request, NULL, error);
    g_queue_clear_full(&courier->parcels, free_parcel);
    courier->request = 0;
    module_timer_stop(courier->timer);
}

/* Returns 1 after the last chunk. */
static int send_chunk(struct courier *courier, struct parcel *parcel)
{
    g_autofree char *chunk = g_new(char, CHUNK_BYTES);
    int fd = open(parcel->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = pages_read(fd, chunk, CHUNK_BYTES, parcel->sent);
    close(fd);
    if (length < 0)
        return -1;

    json_t *body = json_pack("{s:I, s:i, s:i, s:b, s:I}", "request", (json_int_t)courier->request,
                             "rank", parcel->rank, "number", parcel->number, "parity",
                             strstr(strrchr(parcel->path, '/'), "parity") != NULL, "offset",
                             (json_int_t)parcel->sent);
    struct message *message = message_new("courier.chunk", body);
    g_autofree char *address = g_strconcat("@", parcel->host, NULL);
    parcel->sent += length;
    if (module_send(courier->module, address,
                    length ? message_attach(message, chunk, (size_t)length) : message) < 0)
        return -1;
    return length == 0;
}

static void pump(void *state)
{
    struct courier *courier = state;
    struct parcel *parcel;
    while ((parcel = g_queue_peek_head(&courier->parcels)) &&
           module_backlog(courier->module, parcel->host) < BACKLOG_BYTES) {
        int result = send_chunk(courier, parcel);
        if (result < 0) {
            struct problem problem;
            problem_describe(&problem, "cannot send %s: %s", parcel->path, g_strerror(errno));
            finish(courier, problem.text);
        } else if (result > 0) {
            free_parcel(g_queue_pop_head(&courier->parcels));
        }
    }
    if (courier->request && courier->unconfirmed == 0)
        finish(courier, NULL);
}

static enum disposition on_drained(void *state, const struct message *message)
{
    struct courier *courier = state;
    (void)message;
    if (courier->request)
        job_answer(courier->module, courier->request, json_pack("{s:b}", "working", true), NULL);
    pump(courier);
    return MESSAGE_PASS;
}

static void pack_store(struct courier *courier, int rank, const char *host)
{
    g_autofree char *path = g_strdup_printf("%s/rank-%d", courier->path, rank);
    struct store *store = store_read(path, NULL);
    for (const struct extent *extent = store ? store->extents : NULL; extent;
         extent = extent->next) {
        if (extent->state != EXTENT_SEALED)
            continue;
        struct parcel *parcel = g_new(struct parcel, 1);
        *parcel = (struct parcel){g_strdup(extent->path), g_strdup(host), rank,
                                  courier->unconfirmed++, 0};
        g_queue_push_tail(&courier->parcels, parcel);
    }
    store_close(store);
}

static enum disposition on_evacuate(void *state, const struct message *message)
{
    struct courier *courier = state;
    g_queue_clear_full(&courier->parcels, free_parcel);
    courier->request = message_integer(message, "request");
    courier->unconfirmed = 0;
    const json_t *hosts = json_object_get(message->body, "hosts");
    int *ranks;
    for (int i = 0, count = store_list_ranks(courier->path, &ranks); i < count; i++) {
        g_autofree char *rank = g_strdup_printf("%d", ranks[i]);
        const char *host = json_string_value(json_object_get(hosts, rank));
        if (host)
            pack_store(courier, ranks[i], host);
    }
    free(ranks);
    module_timer_start(courier->timer, 0, 0.05);
    return MESSAGE_PASS;
}

static bool write_chunk(const char *path, const struct message *chunk)
{
    off_t offset = message_integer(chunk, "offset");
    int fd = open(path, O_WRONLY | O_CLOEXEC | (offset ? 0 : O_CREAT | O_TRUNC), 0600);
    if (fd < 0)
        return false;
    errno = ENOSPC; /* what a short write means */
    bool written =
        pwrite(fd, chunk->payload, chunk->payload_size, offset) == (ssize_t)chunk->payload_size;
    close(fd);
    return written;
}

/* The library ignores a name that begins with a dot, so it never sees half a file. */
static enum disposition on_chunk(void *state, const struct message *chunk)
{
    const struct courier *courier = state;
    int request = (int)message_integer(chunk, "request");
    g_autofree char *directory =
        g_strdup_printf("%s/rank-%d", courier->path, (int)message_integer(chunk, "rank"));
    g_autofree char *partial =
        g_strdup_printf("%s/.arriving-%x-%d-%d", directory, g_str_hash(chunk->host), request,
                        (int)message_integer(chunk, "number"));
    g_autofree char *whole =
        g_strdup_printf("%s/%s-%" G_GINT64_FORMAT, directory,
                        message_flag(chunk, "parity") ? "parity" : "data", g_get_real_time());

    bool done = g_mkdir_with_parents(directory, 0700) == 0 &&
                (chunk->payload_size ? write_chunk(partial, chunk) : rename(partial, whole) == 0);
    if (done && chunk->payload_size)
        return MESSAGE_HANDLED;
    json_t *body =
        json_pack("{s:i, s:s*}", "request", request, "error", done ? NULL : g_strerror(errno));
    unlink(partial);
    g_autofree char *sender = g_strconcat("@", chunk->host, NULL);
    module_send(courier->module, sender, message_new("courier.receipt", body));
    return MESSAGE_HANDLED;
}

static enum disposition on_receipt(void *state, const struct message *receipt)
{
    struct courier *courier = state;
    if (!courier->request || message_integer(receipt, "request") != courier->request)
        return MESSAGE_HANDLED;
    if (*message_text(receipt, "error")) {
        g_autofree char *error = g_strdup_printf("%s cannot take them: %s", receipt->host,
                                                 message_text(receipt, "error"));
        finish(courier, error);
    } else if (--courier->unconfirmed == 0) {
        finish(courier, NULL);
    }
    return MESSAGE_HANDLED;
}

static void *start(struct module *module, struct problem *problem)
{
    (void)problem;
    if (!module_config(module))
        return NULL;
    struct courier *courier = g_new0(struct courier, 1);
    courier->module = module;
    courier->path = job_store_path(module);
    courier->timer = module_timer_new(module, pump);
    module_subscribe(module, "job.evacuate", on_evacuate);
    module_subscribe(module, "courier.chunk", on_chunk);
    module_subscribe(module, "courier.receipt", on_receipt);
    module_subscribe(module, "tree.drained", on_drained);
    return courier;
}

static void stop(void *state)
{
    struct courier *courier = state;
    g_queue_clear_full(&courier->parcels, free_parcel);
    g_free(courier->path);
    g_free(courier);
}

const struct module_type courier_module = {MODULE_ABI, "courier", LEVEL_NODE, start, stop};
