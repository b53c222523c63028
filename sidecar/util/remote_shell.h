/* The child process that runs one daemon: ssh, srun, or the daemon itself. */
#ifndef SIDECAR_UTIL_REMOTE_SHELL_H
#define SIDECAR_UTIL_REMOTE_SHELL_H

#include "common/problem.h"

#include <stdbool.h>

/* Whether mpirun would start that host's processes without its agent. */
bool host_is_local(const char *host);

/* The words of the agent given, or else Open MPI's or ssh; for g_strfreev. */
char **agent_find(const char *given, struct problem *problem);

/* The path given, or else ftckptd beside this program; for g_free. */
char *agent_find_daemon(const char *given);

/* Runs "ftckptd --boot" on the host; with `agent` NULL, here. */
char **agent_command(char **agent, const char *host, const char *daemon_path);

struct event_base;
struct agent;

/* `why` is its last line on standard error, or else its status. The agent is freed afterwards. */
typedef void (*agent_exit_f)(void *argument, struct agent *agent, bool failed, const char *why);

/* It gets `input` on standard input, which then stays open for as long as this process lives. */
struct agent *agent_start(struct event_base *base, char **command, const char *input,
                          agent_exit_f on_exit, void *argument, struct problem *problem);

/* Looks whether it has exited. It is also found by itself, unless its children keep its pipe. */
void agent_poll(struct agent *agent);

void agent_signal(const struct agent *agent, int number);

/* Kills and reaps it if it still runs, with no callback. */
void agent_free(struct agent *agent);

#endif
