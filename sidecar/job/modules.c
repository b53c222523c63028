#include "sidecar/job/modules.h"

#include <errno.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

char *job_config_path(const struct module *module, const char *key)
{
    const char *escaped = json_string_value(json_object_get(module_config(module), key));
    return g_strcompress(escaped ? escaped : "");
}

char *job_store_path(const struct module *module)
{
    g_autofree char *store = job_config_path(module, "store");
    g_autofree char *job = job_config_path(module, "job");
    return g_build_filename(store, job, NULL);
}

void job_answer(struct module *module, int64_t request, json_t *body, const char *error)
{
    body = body ? body : json_object();
    json_object_set_new(body, "request", json_integer(request));
    if (error) {
        g_autofree char *text = g_utf8_make_valid(error, -1);
        json_object_set_new(body, "error", json_string(text));
    }
    module_report(module, message_new("job.answer", body));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

int remove_directory(const char *path)
{
    /* Again, since a dying rank or another host that shares the directory may be at work in it. */
    for (int pass = 0; pass < 3; pass++) {
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        if (rmdir(path) == 0 || errno == ENOENT)
            return 0;
    }
    return -1;
}
