/*
 * Sends a running program's calls of some functions through the library, by rewriting the
 * entries that the dynamic linker made for them, and MPI's own symbols for objects that it binds
 * later. Defining MPI_* ourselves would depend on the link order, would miss Fortran's calls, and
 * would collide with profilers; this way they still see every call.
 */
#ifndef LIBFTCKPT_INTERCEPT_REDIRECT_H
#define LIBFTCKPT_INTERCEPT_REDIRECT_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct redirect {
    const char *name; /* for an MPI call the PMPI_ form, which the replacement must call */
    void (*replacement)(void);
};

enum {
    OBJECT_NAME_SIZE = 128
};

/* What has come of redirecting one table of calls. Zero at first. */
struct redirection {
    unsigned long long loads; /* the dynamic linker's count of objects, as last seen */
    size_t rewritten;         /* entries in all */
    char
        missed[OBJECT_NAME_SIZE]; /* the last object whose calls went past until it was rewritten */
    char refused[OBJECT_NAME_SIZE]; /* an object whose entries could not be written */
};

/*
 * Lasts for the life of the process, and covers the objects that are loaded now, and the MPI_ calls
 * of later ones. False if none has been loaded since the last call.
 */
bool redirect_calls(const struct redirect *redirects, size_t count, struct redirection *state);

struct loaded_object {
    const char *name; /* empty for the program itself */
    struct dl_phdr_info info;
};

/* Of those that define `symbol`: the one that holds `address`, or else number `index`. */
bool redirect_find_object(const char *symbol, const void *address, int index,
                          struct loaded_object *object);

/* For the calls of that object alone. */
void redirect_calls_of(const struct loaded_object *object, const struct redirect *redirects,
                       size_t count);

/* For all calls that are bound from now on. First stores the old target at `original`. */
void redirect_definition(const struct redirect *redirect, void *original);

#endif
