/* The child process that runs daemons: ssh, srun, or the daemon itself. */
#ifndef SIDECAR_UTIL_REMOTE_SHELL_H
#define SIDECAR_UTIL_REMOTE_SHELL_H

#include "common/problem.h"

#include <stdbool.h>

/* Whether mpirun would start that host's processes without its agent. */
bool host_is_local(const char *host);

/* The agent given, or else the one that the environment names for mpirun, or NULL. */
const char *remote_shell_chosen(const char *given);

/* The words of the agent given, or else Open MPI's or ssh; for g_strfreev. */
char **remote_shell_find(const char *given, struct problem *problem);

/* A site whose nodes may not log in to each other tells Open MPI so. */
bool remote_shell_works_between_nodes(void);

/* The path given, or else ftckptd beside this program; for g_free. */
char *remote_shell_find_daemon(const char *given);

/* Runs "ftckptd --boot" on the host; with `agent` NULL, here. `login` may stand for its name. */
char **remote_shell_command(char **agent, const char *host, char **login, const char *daemon_path);

struct event_base;
struct remote_shell;

/* `why` is its last line on standard error, or else its status. It is freed afterwards. */
typedef void (*remote_shell_exit_f)(void *argument, struct remote_shell *shell, bool failed,
                                    const char *why);

/* A line of its standard output. */
typedef void (*remote_shell_line_f)(void *argument, const char *line);

/* It gets `input` on standard input, which then stays open for as long as this process lives. */
struct remote_shell *remote_shell_start(struct event_base *base, char **command, const char *input,
                                        remote_shell_line_f on_line, remote_shell_exit_f on_exit,
                                        void *argument, struct problem *problem);

void remote_shell_signal(const struct remote_shell *shell, int number);

/* Kills and reaps it if it still runs, with no callback. */
void remote_shell_free(struct remote_shell *shell);

/* The same, but it is left to run. */
void remote_shell_abandon(struct remote_shell *shell);

#endif
