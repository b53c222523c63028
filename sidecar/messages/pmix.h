/*
 * What the parts of the launcher `pmix` say to each other: ftrun, the server on each node, and the
 * front end that stands in for mpirun during one launch. They use links of their own, and not the
 * daemons' tree. A launch is named by its directory, and `host` is an index into its plan's hosts.
 * Paths, arguments and variables are escaped with g_strescape.
 */
#ifndef SIDECAR_MESSAGES_PMIX_H
#define SIDECAR_MESSAGES_PMIX_H

#include "sidecar/messages/codec.h"

#define SERVER_PROGRAM "ftckpt-pmix"

/* What a rank is bound to, by its turn on its host. */
enum binding {
    BINDING_NONE,
    BINDING_CORE,
    BINDING_NUMA, /* the NUMA node of that core */
    BINDING_COUNT
};

DEFINE_ENUM_FIELD(binding, BINDING_COUNT)

/* clang-format off */

/* The line on a server's standard input. `root` is where ftrun listens. */
#define SERVER_BOOT_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, secret) REQUIRED(text, root) REQUIRED(text, scratch) REQUIRED(number, patience) \
    REQUIRED(int, start) REQUIRED(flag, in_step)
DEFINE_RECORD(server_boot, SERVER_BOOT_FIELDS)

/* To ftrun, at the start and now and then. `start` is that of the boot line. */
#define SERVER_HELLO_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, name) REQUIRED(int, start) REQUIRED(text, endpoint) REQUIRED(array, addresses)
DEFINE_MESSAGE(server_hello, "pmix.hello", SERVER_HELLO_FIELDS)

/* From ftrun: run this to start the server of another host. Without a command, give that up. */
#define LOGIN_ORDER_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, name) REQUIRED(int, start) OPTIONAL(array, command) OPTIONAL(text, input)
DEFINE_MESSAGE(login_order, "pmix.login", LOGIN_ORDER_FIELDS)

/* To ftrun, when that command has ended. */
#define LOGIN_ENDED_FIELDS(REQUIRED, OPTIONAL) REQUIRED(text, name) REQUIRED(int, start) REQUIRED(text, why)
DEFINE_MESSAGE(login_ended, "pmix.logout", LOGIN_ENDED_FIELDS)

#define SERVER_END_FIELDS(REQUIRED, OPTIONAL) REQUIRED(text, why)
DEFINE_MESSAGE(server_end, "pmix.end", SERVER_END_FIELDS)

/*
 * From ftrun: the server at `endpoint` has left every launch. With `repair` the others announce
 * its ranks, having first noted the `addresses` that nothing may come from any more. One that is
 * `alive` ends its ranks, and still passes on what they wrote.
 */
#define SERVER_LOST_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, endpoint) REQUIRED(flag, repair) REQUIRED(flag, alive) OPTIONAL(array, addresses)
DEFINE_MESSAGE(server_lost, "pmix.lost", SERVER_LOST_FIELDS)

/*
 * `endpoint` is empty if the host has no server. Its first `bound` processes are bound. `libraries`
 * goes before its LD_LIBRARY_PATH.
 */
#define PLAN_HOST_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, name) REQUIRED(text, endpoint) REQUIRED(int, bound) OPTIONAL(text, libraries)
DEFINE_RECORD(plan_host, PLAN_HOST_FIELDS)

/* `variables` are laid over the server's own. Unless `directory` is `required`, it may be absent. */
#define PLAN_PROGRAM_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(int, count) REQUIRED(array, words) REQUIRED(text, title) REQUIRED(array, variables) \
    REQUIRED(text, directory) REQUIRED(flag, required)
DEFINE_RECORD(plan_program, PLAN_PROGRAM_FIELDS)

/* `input` is the process that reads it, or -1. */
#define LAUNCH_PLAN_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, launch) REQUIRED(text, nspace) REQUIRED(array, hosts) REQUIRED(array, host_of) \
    REQUIRED(array, programs) REQUIRED(binding, binding) \
    REQUIRED(flag, in_job) REQUIRED(int, input) REQUIRED(flag, tags) REQUIRED(flag, timestamps) \
    REQUIRED(flag, merges)
DEFINE_RECORD(launch_plan_record, LAUNCH_PLAN_FIELDS)

/* The file from which a front end starts. It listens on the address of `root`. */
#define FRONT_BOOT_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, secret) REQUIRED(text, root) REQUIRED(object, plan)
DEFINE_RECORD(front_boot, FRONT_BOOT_FIELDS)

/* From the front end, down the tree of all hosts. */
#define LAUNCH_START_FIELDS(REQUIRED, OPTIONAL) REQUIRED(text, front) REQUIRED(object, plan)
DEFINE_MESSAGE(launch_begin, "pmix.begin", LAUNCH_START_FIELDS)

/* What all the following messages to a server have. */
#define LAUNCH_NAME_FIELDS(REQUIRED, OPTIONAL) REQUIRED(text, launch)
DEFINE_RECORD(launch_name, LAUNCH_NAME_FIELDS)
DEFINE_MESSAGE(launch_stop, "pmix.stop", LAUNCH_NAME_FIELDS)

/* The payload is standard input, and none is its end. One piece is under way at a time. */
DEFINE_MESSAGE(launch_input, "pmix.input", LAUNCH_NAME_FIELDS)

/* So much of that server's output has been written. */
#define LAUNCH_CREDIT_FIELDS(REQUIRED, OPTIONAL) REQUIRED(text, launch) REQUIRED(int64, bytes)
DEFINE_MESSAGE(launch_credit, "pmix.credit", LAUNCH_CREDIT_FIELDS)

/* From ftrun. */
#define LAUNCH_DEATH_FIELDS(REQUIRED, OPTIONAL) REQUIRED(text, launch) REQUIRED(int, process)
DEFINE_MESSAGE(launch_death, "pmix.death", LAUNCH_DEATH_FIELDS)

/* A piece of the data of a collective, on its way up or down its tree. */
#define COLLECTIVE_PIECE_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, launch) REQUIRED(text, key) REQUIRED(int, host) REQUIRED(flag, down) \
    REQUIRED(flag, last) REQUIRED(int64, context)
DEFINE_MESSAGE(collective_piece, "pmix.piece", COLLECTIVE_PIECE_FIELDS)

/* `host` wants what one process has published. The answer has that as its payload. */
#define MODEX_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, launch) REQUIRED(int, host) REQUIRED(int, process) REQUIRED(int, status)
DEFINE_MESSAGE(modex_request, "pmix.request", MODEX_FIELDS)
DEFINE_MESSAGE(modex_answer, "pmix.answer", MODEX_FIELDS)

/* To the front end. The payload is output. */
#define FRONT_OUTPUT_FIELDS(REQUIRED, OPTIONAL) REQUIRED(int, host) REQUIRED(flag, errors)
DEFINE_MESSAGE(front_output, "pmix.output", FRONT_OUTPUT_FIELDS)

#define FRONT_HOST_FIELDS(REQUIRED, OPTIONAL) REQUIRED(int, host)
DEFINE_MESSAGE(front_taken, "pmix.taken", FRONT_HOST_FIELDS) /* a piece of input */
DEFINE_MESSAGE(front_done, "pmix.done", FRONT_HOST_FIELDS)   /* no more will come from it */

/* The launch is to end, with that status. */
#define FRONT_FAILED_FIELDS(REQUIRED, OPTIONAL) REQUIRED(int, status)
DEFINE_MESSAGE(front_failed, "pmix.failed", FRONT_FAILED_FIELDS)

/* clang-format on */

#endif
