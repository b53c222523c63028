/* What modules, daemons and clients say to each other. Needs Jansson only. */
#ifndef SIDECAR_BUS_MESSAGE_H
#define SIDECAR_BUS_MESSAGE_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MESSAGE_MAX_NAME = 1024, /* a type, an address or a host name */
    MESSAGE_MAX_BODY = 8 << 20,
    MESSAGE_MAX_PAYLOAD = 4 << 20,
};

/*
 * Addresses are paths. The root is "/job", an enclave "/job/rack1", a node "/job/rack1/n3". One
 * that does not begin with a slash starts at the sender, and ".." is the master above. A part "*"
 * matches any one name; a last part "**" matches that vertex and all below it. "/" is the root,
 * whatever its name. "@n3" is that node, wherever it is, over a link of its own: use it for bulk.
 */
#define ADDRESS_ROOT "/"
#define ADDRESS_ALL "**"

/* Counted by reference, and not to be changed once sent: subscribers share it, body included. */
struct message {
    char *type;   /* dotted: "fault.hw.memory.corrected" */
    json_t *body; /* always an object */
    void *payload;
    size_t payload_size;

    /* Filled in on sending. */
    char *from;      /* the path of the vertex that sent it, or whose client did */
    char *host;      /* the node that it came from; for a master, the node that hosts it */
    char *to;        /* NULL for a report or a local event */
    double time;     /* seconds since 1970 at the sender */
    uint32_t count;  /* how many like it were folded into this one; at least 1 */
    uint32_t client; /* the local client that sent it, or 0 */
    uint32_t uid;    /* the user who sent it, as the kernel says */

    /* The bus's own. */
    uint32_t flags, references;
    uint64_t origin, number, digest, answers;
    char *body_text;
};

/* Takes over `body`, which may be NULL for an empty one. Never fails. */
struct message *message_new(const char *type, json_t *body);

/* Copies the bytes. Returns `message`. */
struct message *message_attach(struct message *message, const void *payload, size_t size);

/* The same in every field, to be changed and sent anew. */
struct message *message_copy(const struct message *message);

struct message *message_ref(const struct message *message);
void message_unref(struct message *message);

/* "fault.hw" covers "fault.hw" and "fault.hw.disk", but not "fault.hwmon". "" covers all. */
bool message_type_has_prefix(const char *type, const char *prefix);

/* Fields of the body. A missing one, or one of another kind, gives "", 0 or false. */
const char *message_text(const struct message *message, const char *key);
int64_t message_integer(const struct message *message, const char *key);
double message_number(const struct message *message, const char *key);
bool message_flag(const struct message *message, const char *key);

#endif
