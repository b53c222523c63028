/* The addresses of message.h, as text. */
#ifndef SIDECAR_BUS_PATH_H
#define SIDECAR_BUS_PATH_H

#include <stdbool.h>

enum {
    PATH_MAX_NAME = 80,
};

/* Whether a host or an enclave may be called so: also safe in a file name and as an argument. */
bool path_name_is_valid(const char *name);

/* The absolute form of an address given at `here`, for g_free. NULL if it is not well formed. */
char *path_resolve(const char *here, const char *address);

/* The next three take an absolute address and the path of a vertex. */
bool path_matches(const char *address, const char *vertex);

/* Whether it can match that vertex or one below it. */
bool path_reaches(const char *address, const char *vertex);

/* Whether it can match nothing else. */
bool path_stays_within(const char *address, const char *vertex);

#endif
