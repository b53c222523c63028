/*
 * What must be known of an output file where no checkpoint tells: how long it was when the program
 * first named it, and who writes it. The label stays with the file, as an extended attribute or,
 * where the file system has none, as a hidden file beside it.
 */
#ifndef LIBFTCKPT_OUTPUT_LABEL_H
#define LIBFTCKPT_OUTPUT_LABEL_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The first bytes of a file. */
struct prefix {
    uint64_t bytes, sum;
};

struct label {
    uint32_t version;
    int32_t rank;    /* the writer */
    uint64_t origin; /* the computation */
    uint64_t start;  /* the writer's launch or in-job repair */
    uint16_t session, latest_session;
    uint32_t has_backup;       /* of what `latest_session` wrote, while earlier ones run again */
    struct prefix first, base; /* when the computation, and when `session`, first named the file */
};

/* False if the open file `fd` at `path` has none. */
bool label_read(int fd, const char *path, struct label *label);

/* -1 and errno on failure. */
int label_write(int fd, const char *path, struct label label);

/* "dir/.name.SUFFIX" for the absolute path "dir/name". */
const char *hidden_path(const char *path, const char *suffix, char hidden[PATH_MAX]);

#endif
