#include "sidecar/modules/job/shm_warning.h"

#include "diag/text.h"
#include "sidecar/util/text_file.h"

#include <glob.h>

enum {
    SYSTEM_UID_MAX = 999
};

static bool exists(const char *root, const char *path)
{
    g_autofree char *full = g_build_filename(root, path, NULL);
    return g_file_test(full, G_FILE_TEST_EXISTS);
}

static int read_remove_ipc(char *line, int number, void *context, struct problem *problem)
{
    static const char *const refusals[] = {"no", "n", "false", "f", "off", "0"};
    (void)number, (void)problem;
    g_auto(GStrv) parts = g_strsplit(line, "=", 2);
    if (parts[0] && parts[1] && g_str_equal(g_strstrip(parts[0]), "RemoveIPC"))
        *(bool *)context = text_choice(g_strstrip(parts[1]), refusals, G_N_ELEMENTS(refusals)) < 0;
    return 0;
}

static bool logind_removes_ipc(const char *root)
{
    static const char *const files[] = {
        "etc/systemd/logind.conf", "usr/lib/systemd/logind.conf.d/*.conf",
        "run/systemd/logind.conf.d/*.conf", "etc/systemd/logind.conf.d/*.conf"};
    bool removes = true; /* systemd's default */
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *pattern = g_build_filename(root, files[i], NULL);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            text_each_line(found.gl_pathv[j], read_remove_ipc, &removes, NULL);
        globfree(&found);
    }
    return removes;
}

static bool has_ipc_removed(const char *root, uid_t user)
{
    g_autofree char *linger = g_build_filename("var/lib/systemd/linger", g_get_user_name(), NULL);
    return user > SYSTEM_UID_MAX && exists(root, "run/systemd/seats") && !exists(root, linger) &&
           logind_removes_ipc(root);
}

static char *read_shm_device(const char *root, const char *process)
{
    g_autofree char *path = g_build_filename(root, "proc", process, "mountinfo", NULL);
    g_autofree char *text = NULL;
    char *device = NULL;
    g_auto(GStrv) lines =
        g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 6);
        if (g_strv_length(fields) == 6 && g_str_equal(fields[4], "/dev/shm")) {
            g_free(device);
            device = g_strdup(fields[2]);
        }
    }
    return device;
}

static bool has_private_shm(const char *root)
{
    g_autofree char *ours = read_shm_device(root, "self");
    g_autofree char *systems = read_shm_device(root, "1");
    return ours && systems && !g_str_equal(ours, systems);
}

const char *shm_warning(const char *root, const char *store, uid_t user, bool outlives)
{
    if (!g_str_has_prefix(store, "/dev/shm/") && !g_str_equal(store, "/dev/shm"))
        return NULL;
    if (has_private_shm(root))
        return outlives ? "/dev/shm is private to this allocation, so the checkpoints in it end "
                          "with the allocation; only a durable copy can resume the job in another"
                        : NULL;
    if (has_ipc_removed(root, user))
        return "systemd deletes your files in /dev/shm, checkpoints too, when you log out of that "
               "host; set RemoveIPC=no in logind.conf, or run \"loginctl enable-linger\"";
    return NULL;
}
