#include "sidecar/bus/path.h"

#include <glib.h>
#include <string.h>

bool path_name_is_valid(const char *name)
{
    if (!g_ascii_isalnum(*name) && *name != '_')
        return false;
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.+");
    return length <= PATH_MAX_NAME && name[length] == '\0';
}

char *path_resolve(const char *here, const char *address)
{
    if (*address == '\0')
        return NULL;
    g_autofree char *joined = g_strconcat(*address == '/' ? "" : here, "/", address, NULL);
    g_auto(GStrv) parts = g_strsplit(joined, "/", -1);
    g_autoptr(GString) path = g_string_new("");
    for (char **part = parts; *part; part++) {
        if (**part == '\0' || strcmp(*part, ".") == 0)
            continue;
        if (g_str_has_suffix(path->str, "/**"))
            return NULL;
        const char *last = strrchr(path->str, '/');
        if (strcmp(*part, "..") == 0 && last && last > path->str)
            g_string_truncate(path, (gsize)(last - path->str));
        else if (path_name_is_valid(*part) || strcmp(*part, "*") == 0 || strcmp(*part, "**") == 0)
            g_string_append_printf(path, "/%s", *part);
        else
            return NULL;
    }
    return path->len ? g_strdup(path->str) : g_strndup(here, strcspn(here + 1, "/") + 1);
}

/* Steps both over their leading parts while these agree. */
static void skip_shared(const char **address, const char **vertex, bool wildcards)
{
    while (**address && **vertex) {
        size_t wanted = strcspn(*address + 1, "/") + 1, found = strcspn(*vertex + 1, "/") + 1;
        bool any = wildcards && wanted == 2 && (*address)[1] == '*';
        if (!any && (wanted != found || memcmp(*address, *vertex, found) != 0))
            return;
        *address += wanted;
        *vertex += found;
    }
}

bool path_matches(const char *address, const char *vertex)
{
    skip_shared(&address, &vertex, true);
    return (!*address && !*vertex) || strcmp(address, "/**") == 0;
}

bool path_reaches(const char *address, const char *vertex)
{
    skip_shared(&address, &vertex, true);
    return !*vertex || strcmp(address, "/**") == 0;
}

bool path_stays_within(const char *address, const char *vertex)
{
    skip_shared(&address, &vertex, false);
    return !*vertex;
}
