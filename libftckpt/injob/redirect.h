/*
 * Sends a running program's calls of a few MPI functions through the library, by rewriting the
 * entries that the dynamic linker made for them. Defining MPI_* ourselves would depend on the link
 * order, and would collide with profilers; this way they still see every call.
 */
#ifndef LIBFTCKPT_INJOB_REDIRECT_H
#define LIBFTCKPT_INJOB_REDIRECT_H

#include <stddef.h>

struct redirect {
    const char *name; /* the PMPI_ form, which the replacement must call */
    void (*replacement)(void);
};

#define REDIRECT(name, replacement)                                                                \
    {                                                                                              \
        "PMPI_" #name, (void (*)(void))(replacement)                                               \
    }

/* Lasts for the life of the process, and covers the objects that are loaded now. */
void redirect_calls(const struct redirect *redirects, size_t count);

#endif
