/* What ftrun asks of the restart module on each node, for a program without the library. */
#ifndef SIDECAR_MESSAGES_RESTART_H
#define SIDECAR_MESSAGES_RESTART_H

#include "sidecar/messages/job.h"

/* In STORE/JOB on each node. */
#define MEMORY_DIRECTORY "memory"

#define NEVER_SECONDS 1e12 /* JSON has no infinity */

/* Samples of the restart files, whose reads show what a resumed program makes of them. */
enum watch_list {
    WATCH_SET,
    WATCH_PARTS,    /* its earlier parts */
    WATCH_OLDER,    /* that it must not use */
    WATCH_PREVIOUS, /* written just before the set, and as many */
    WATCH_OLDEST,   /* which it reads only if it reads all */
    WATCH_LISTS,
};

/* clang-format off */

/*
 * Paths are escaped with g_strescape. Each part of the request is optional:
 *   patterns   list the directory in node memory
 *   inspect    look at the processes of `launch`
 *   sample     also stop them for an instant, to see whether they wait in MPI
 *   sync       have the files that they write reach the disk
 *   watch      from now on, note the reads of these files; an array for each watch_list
 *   fill       first make each of these that is missing, old and empty
 *   marker     see whether this file is there
 */
#define RESTART_SCAN_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(int, launch) OPTIONAL(array, patterns) OPTIONAL(flag, inspect) OPTIONAL(flag, sample) \
    OPTIONAL(flag, sync) OPTIONAL(array, watch) OPTIONAL(array, fill) \
    OPTIONAL(text, marker) REQUIRED(int64, request)
DEFINE_MESSAGE(restart_scan, "restart.scan", RESTART_SCAN_FIELDS)

/*
 * The rest of a restart.answer. `files` is a listing, and `writing` has an open_file for each. The
 * counts are of ranks: `in_mpi` have a process with MPI, and `linked` one with libftckpt. `idle` is
 * the longest that one has written nothing, and `others_idle` the shortest among those but rank 0.
 * Each is known to have run within the last `paused` seconds.
 * `read` and `read_others` if a file of WATCH_SET or WATCH_PARTS was read, or if the files are
 * `unwatched`. `uses_older` if one of WATCH_OLDER was, with no sign that it was only looked into.
 */
#define RESTART_REPORT_FIELDS(REQUIRED, OPTIONAL) \
    OPTIONAL(array, files) OPTIONAL(array, writing) OPTIONAL(int, running) OPTIONAL(int, stopped) \
    OPTIONAL(int, in_mpi) OPTIONAL(int, linked) OPTIONAL(int, spinning) OPTIONAL(int, asleep) \
    OPTIONAL(number, idle) OPTIONAL(number, others_idle) OPTIONAL(number, paused) \
    OPTIONAL(flag, read) OPTIONAL(flag, read_others) OPTIONAL(flag, read_oldest) \
    OPTIONAL(flag, uses_older) OPTIONAL(flag, unwatched) OPTIONAL(flag, lacks_marker)
DEFINE_RECORD(restart_report, RESTART_REPORT_FIELDS)

#define OPEN_FILE_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(text, path) REQUIRED(int64, inode) REQUIRED(flag, appends)
DEFINE_RECORD(open_file, OPEN_FILE_FIELDS)

/* For the node that runs `process`. `kind` is that of an injection, and `stores` are ranks. */
#define RESTART_INJECT_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(int, launch) REQUIRED(int, process) REQUIRED(int, kind) REQUIRED(array, stores)
DEFINE_MESSAGE(restart_inject, "restart.inject", RESTART_INJECT_FIELDS)

#define RESTART_SIGNAL_FIELDS(REQUIRED, OPTIONAL) REQUIRED(int, launch) REQUIRED(int, signal)
DEFINE_MESSAGE(restart_signal, "restart.signal", RESTART_SIGNAL_FIELDS)

/*
 * Has `host` run a command, or without it each node that has a rank of `launch`. The arrays hold
 * escaped texts. With a `request` of 0 a failure is a notice, and there is no answer.
 */
#define RESTART_RUN_FIELDS(REQUIRED, OPTIONAL) \
    OPTIONAL(text, host) REQUIRED(int, launch) REQUIRED(array, command) \
    REQUIRED(array, environment) REQUIRED(number, timeout) REQUIRED(int64, request)
DEFINE_MESSAGE(restart_run, "restart.run", RESTART_RUN_FIELDS)

/* The rest of a restart.ran, which answers that. `output` is in Base64. */
#define RESTART_RAN_FIELDS(REQUIRED, OPTIONAL) \
    REQUIRED(flag, failed) REQUIRED(text, output) REQUIRED(text, errors)
DEFINE_RECORD(restart_ran, RESTART_RAN_FIELDS)

/* clang-format on */

#endif
