#include "sidecar/bus/message.h"

#include "sidecar/bus/wire.h"

#include <stdlib.h>
#include <string.h>

static char *copy_text(const char *text)
{
    return text ? or_abort(strdup(text)) : NULL;
}

struct message *message_new(const char *type, json_t *body)
{
    if (!json_is_object(body)) {
        json_decref(body);
        body = or_abort(json_object());
    }
    struct message *message = or_abort(malloc(sizeof *message));
    *message = (struct message){.type = copy_text(type), .body = body, .count = 1, .references = 1};
    return message;
}

struct message *message_attach(struct message *message, const void *payload, size_t size)
{
    free(message->payload);
    message->payload = size ? memcpy(or_abort(malloc(size)), payload, size) : NULL;
    message->payload_size = size;
    return message;
}

struct message *message_copy(const struct message *message)
{
    struct message *copy = or_abort(malloc(sizeof *copy));
    *copy = *message;
    copy->type = copy_text(message->type);
    copy->from = copy_text(message->from);
    copy->host = copy_text(message->host);
    copy->to = copy_text(message->to);
    copy->body = or_abort(json_deep_copy(message->body));
    copy->body_text = NULL;
    copy->payload = NULL;
    copy->references = 1;
    return message_attach(copy, message->payload, message->payload_size);
}

struct message *message_ref(const struct message *message)
{
    struct message *shared = (struct message *)message;
    shared->references++;
    return shared;
}

void message_unref(struct message *message)
{
    if (!message || --message->references > 0)
        return;
    free(message->type);
    free(message->from);
    free(message->host);
    free(message->to);
    free(message->payload);
    free(message->body_text);
    json_decref(message->body);
    free(message);
}

void message_set_name(char **field, const char *text)
{
    char *copy = copy_text(text);
    free(*field);
    *field = copy;
}

bool message_type_has_prefix(const char *type, const char *prefix)
{
    size_t length = strlen(prefix);
    if (length == 0)
        return true;
    return strncmp(type, prefix, length) == 0 &&
           (type[length] == '\0' || type[length] == '.' || prefix[length - 1] == '.');
}

const char *message_text(const struct message *message, const char *key)
{
    const char *text = json_string_value(json_object_get(message->body, key));
    return text ? text : "";
}

int64_t message_integer(const struct message *message, const char *key)
{
    return json_integer_value(json_object_get(message->body, key));
}

double message_number(const struct message *message, const char *key)
{
    return json_number_value(json_object_get(message->body, key));
}

bool message_flag(const struct message *message, const char *key)
{
    return json_is_true(json_object_get(message->body, key));
}
