#include "sidecar/restart/names.h"

#include <string.h>

char *name_family(const char *path, size_t length)
{
    GString *family = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        bool alone = g_ascii_isalpha(path[i]) && (i == 0 || !g_ascii_isalpha(path[i - 1])) &&
                     !g_ascii_isalpha(path[i + 1]);
        if (!g_ascii_isdigit(path[i]))
            g_string_append_c(family, alone ? '#' : path[i]);
        else if (i == 0 || !g_ascii_isdigit(path[i - 1]))
            g_string_append_c(family, '#');
    }
    return g_string_free(family, FALSE);
}

char *name_pattern(const char *path, int field, const char **digits)
{
    GString *pattern = g_string_new(path);
    const char *kept = NULL;
    int count = 0;
    for (size_t end = pattern->len, start; end > 0; end = start) {
        for (start = end; start > 0 && g_ascii_isdigit(path[start - 1]);)
            start--;
        if (start == end) {
            start--;
        } else if (++count == field) {
            kept = path + start;
        } else {
            g_string_erase(pattern, (gssize)start + 1, (gssize)(end - start - 1));
            pattern->str[start] = '#';
        }
    }
    if (digits)
        *digits = kept;
    return g_string_free(pattern, FALSE);
}

static void free_siblings(void *data)
{
    struct siblings *siblings = data;
    g_free(siblings->form);
    g_array_unref(siblings->members);
    g_free(siblings);
}

GHashTable *siblings_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_siblings);
}

void siblings_add(GHashTable *table, const char *path, guint member)
{
    for (char *digits, *rest = (char *)path; (digits = strpbrk(rest, G_CSET_DIGITS));) {
        uint64_t number = g_ascii_strtoull(digits, &rest, 10);
        g_autofree char *key = g_strdup_printf("%.*s%%%s", (int)(digits - path), path, rest);
        struct siblings *siblings = g_hash_table_lookup(table, key);
        if (!siblings) {
            siblings = g_new(struct siblings, 1);
            *siblings =
                (struct siblings){name_family(key, strlen(key)),
                                  g_array_new(FALSE, FALSE, sizeof(guint)), number, number, member};
            g_hash_table_insert(table, g_steal_pointer(&key), siblings);
        }
        g_array_append_val(siblings->members, member);
        siblings->first = number < siblings->least ? member : siblings->first;
        siblings->least = MIN(siblings->least, number);
        siblings->most = MAX(siblings->most, number);
    }
}

bool siblings_cover(const struct siblings *siblings, int ranks)
{
    return ranks > 1 && siblings->members->len == (guint)ranks && siblings->least <= 1 &&
           siblings->most - siblings->least + 1 == (uint64_t)ranks;
}
