#include "sidecar/restart/names.h"

#include <string.h>

enum {
    LEAST_HASH_LENGTH = 7,
    UUID_LENGTH = 36,
};

/* The length of the hash or UUID that begins here, or 0. */
static size_t hash_length(const char *path, size_t at)
{
    static const char hex[] = "0123456789abcdefABCDEF-";
    if (at > 0 && g_ascii_isalnum(path[at - 1]))
        return 0;
    size_t length = strspn(path + at, hex);
    if (length != UUID_LENGTH)
        length = MIN(length, strcspn(path + at, "-"));
    return length >= LEAST_HASH_LENGTH && !g_ascii_isalpha(path[at + length]) ? length : 0;
}

char *name_family(const char *path, size_t length)
{
    GString *family = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        bool alone = g_ascii_isalpha(path[i]) && (i == 0 || !g_ascii_isalpha(path[i - 1])) &&
                     !g_ascii_isalpha(path[i + 1]);
        size_t varying = hash_length(path, i) ?: alone ? 1 : strspn(path + i, G_CSET_DIGITS);
        g_string_append_c(family, varying ? '#' : path[i]);
        i += varying ? varying - 1 : 0;
    }
    return g_string_free(family, FALSE);
}

/* Each hash becomes as many '#', so that the rest keeps its place. */
static GString *hide_hashes(const char *path)
{
    GString *text = g_string_new(path);
    for (size_t i = 0; i < text->len;) {
        size_t length = hash_length(path, i);
        memset(text->str + i, '#', length);
        i += length ?: 1;
    }
    return text;
}

char *name_pattern(const char *path, int field, const char **digits)
{
    GString *pattern = hide_hashes(path);
    const char *kept = NULL;
    int count = 0;
    for (size_t end = pattern->len, start; end > 0; end = start) {
        const char *text = pattern->str;
        bool is_hash = text[end - 1] == '#';
        for (start = end;
             start > 0 && (is_hash ? text[start - 1] == '#' : g_ascii_isdigit(text[start - 1]));)
            start--;
        if (start == end) {
            start--;
        } else if (!is_hash && ++count == field) {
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
