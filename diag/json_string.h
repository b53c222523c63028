/* JSON strings from bytes that need not be UTF-8. */
#ifndef DIAG_JSON_STRING_H
#define DIAG_JSON_STRING_H

#include <glib.h>
#include <jansson.h>

/* For people to read: bytes that are not UTF-8 become U+FFFD. */
static inline json_t *json_from_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static inline void json_set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_from_text(text));
}

#endif
