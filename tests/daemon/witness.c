/* A site module that does what the scenarios ask of it. It is built twice, as two editions. */
#include "sidecar/daemon/module.h"

#include <glib.h>

#ifndef EDITION
#define EDITION 1
#endif

enum {
    PIECE_SIZE = 1 << 20
};

struct witness {
    struct module *module;
    char *copy_target;
    int64_t pieces_sent, pieces;
};

static enum disposition tell_edition(void *state, const struct message *request)
{
    struct witness *witness = state;
    module_reply(witness->module, request,
                 message_new("answer", json_pack("{s:i}", "edition", EDITION)));
    return MESSAGE_HANDLED;
}

/* A master turns each item into a report of its own. */
static enum disposition summarise(void *state, const struct message *item)
{
    struct witness *witness = state;
    module_report(witness->module, message_new("summary", json_incref(item->body)));
    return MESSAGE_HANDLED;
}

static enum disposition catch_if_meant(void *state, const struct message *message)
{
    struct witness *witness = state;
    const char *path = module_path(witness->module);
    if (strcmp(message_text(message, "by"), path) != 0)
        return MESSAGE_PASS;
    module_send(witness->module, ADDRESS_ROOT, message_new("caught", json_incref(message->body)));
    return MESSAGE_HANDLED;
}

static enum disposition storm(void *state, const struct message *request)
{
    struct witness *witness = state;
    int refused = 0;
    for (int64_t index = 0; index < message_integer(request, "count"); index++)
        refused -= module_report(witness->module,
                                 message_new(message_text(request, "type"),
                                             json_pack("{s:I}", "index", (json_int_t)index)));
    module_reply(witness->module, request,
                 message_new("answer", json_pack("{s:i}", "refused", refused)));
    return MESSAGE_HANDLED;
}

static enum disposition copy_more(void *state, const struct message *message)
{
    struct witness *witness = state;
    if (strcmp(message->type, "witness.copy") == 0) {
        witness->copy_target = g_strconcat("@", message_text(message, "host"), NULL);
        witness->pieces = message_integer(message, "pieces");
    }
    static unsigned char bytes[PIECE_SIZE];
    while (witness->pieces_sent < witness->pieces &&
           module_backlog(witness->module, witness->copy_target + 1) < (size_t)10 * PIECE_SIZE) {
        memset(bytes, (int)witness->pieces_sent, PIECE_SIZE);
        struct message *piece =
            message_new("piece", json_pack("{s:I}", "index", (json_int_t)witness->pieces_sent++));
        module_send(witness->module, witness->copy_target,
                    message_attach(piece, bytes, PIECE_SIZE));
    }
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct witness *witness = g_new0(struct witness, 1);
    witness->module = module;
    module_subscribe(module, "witness.edition", tell_edition);
    module_subscribe(module, "witness.storm", storm);
    module_subscribe(module, "witness.copy", copy_more);
    module_subscribe(module, "tree.drained", copy_more);
    module_subscribe(module, "thrown", catch_if_meant);
    if (module_level(module) == LEVEL_GROUP)
        module_subscribe(module, "item", summarise);
    return witness;
}

static void stop(void *state)
{
    g_free(((struct witness *)state)->copy_target);
    g_free(state);
}

const struct module_type ftckpt_module = {
    MODULE_ABI, "witness", LEVEL_NODE | LEVEL_GROUP | LEVEL_ROOT, start, stop,
};
