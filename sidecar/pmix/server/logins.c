#include "sidecar/pmix/server/logins.h"

#include "diag/glib_additions.h"
#include "sidecar/messages/pmix.h"
#include "sidecar/util/json.h"
#include "sidecar/util/remote_shell.h"

struct logins {
    struct event_base *base;
    struct sender *root;
    GHashTable *running; /* struct login, by its `start` */
};

struct login {
    struct logins *logins;
    char *name;
    int start;
    struct remote_shell *shell;
};

static void free_login(void *argument)
{
    struct login *login = argument;
    g_clear_pointer(&login->shell, remote_shell_free);
    g_free(login->name);
    g_free(login);
}

static void on_end(void *argument, struct remote_shell *shell G_GNUC_UNUSED,
                   bool failed G_GNUC_UNUSED, const char *why)
{
    const struct login *login = argument;
    sender_send(login->logins->root,
                login_ended_encode(&(struct login_ended){login->name, login->start, why}));
    g_hash_table_remove(login->logins->running, GINT_TO_POINTER(login->start));
}

void logins_take_order(struct logins *logins, const struct message *message)
{
    struct login_order order;
    if (!login_order_decode(message, &order))
        return;
    g_hash_table_remove(logins->running, GINT_TO_POINTER(order.start));
    if (json_array_size(order.command) == 0 || !order.input)
        return;
    struct login *login = g_new(struct login, 1);
    *login = (struct login){.logins = logins, .name = g_strdup(order.name), .start = order.start};
    g_hash_table_insert(logins->running, GINT_TO_POINTER(order.start), login);
    g_autoptr(GPtrArray) words = words_new();
    json_append_paths(order.command, words);
    g_auto(GStrv) command = words_end(words);
    struct problem problem;
    login->shell =
        remote_shell_start(logins->base, command, order.input, NULL, on_end, login, &problem);
    if (!login->shell)
        on_end(login, NULL, true, problem.text);
}

struct logins *logins_new(struct event_base *base, struct sender *root)
{
    struct logins *logins = g_new(struct logins, 1);
    *logins = (struct logins){base, root, g_hash_table_new_full(NULL, NULL, NULL, free_login)};
    return logins;
}
