/*
 * A store file in memory, and the two ways in which its pages can change under a process.
 *
 * A network card keeps using the pages that MPI registered, until MPI sees a call such as munmap or
 * madvise. It does not see a file lose or swap pages, so every such change needs mapping_forget.
 *
 * A page that is poisoned, or cut off its file, raises SIGBUS. Between mapping_catch_faults and
 * mapping_release_faults it becomes a page of zeros instead, which the checksums find like any
 * other damage. At other times, and for other addresses, the signal is the program's.
 */
#ifndef LIBFTCKPT_STORE_MAPPING_H
#define LIBFTCKPT_STORE_MAPPING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A range that a GPU's driver has pinned. Like a network card, it would keep the old pages. */
struct pinning {
    size_t from, to;
    void (*unpin)(void *context, void *start); /* NULL if there is none */
    void *context;
};

/* Zero is a valid, empty state. It must not move while it is open. */
struct file_mapping {
    struct file_mapping *next;
    uint8_t *start;
    size_t bytes;
    int fd;
    bool writable;
    size_t live_from, live_to; /* where the application computes, and zeros would be wrong */
    atomic_bool faulted;       /* a page has been replaced */
    atomic_bool detached;      /* by one that is not the file's, so writes are lost */
    uint8_t *last_fault;
    struct pinning pinned;
};

/* Maps at least `bytes` of the file. It moves if it must grow; -1 and errno leave it alone. */
int mapping_open(struct file_mapping *mapping, int fd, size_t bytes);
void mapping_close(struct file_mapping *mapping);

/* Makes MPI drop its registrations of the huge pages that touch this range. No byte changes. Also
 * unpins. */
void mapping_forget(struct file_mapping *mapping, size_t from, size_t to);

void mapping_unpin(struct file_mapping *mapping);

/* Faults the range in, and so replaces its bad pages, on which a transfer by MPI would fail. */
void mapping_populate(const struct file_mapping *mapping, size_t from, size_t to);

/* Pairs may nest, on any threads. The second takes what the first returned. */
bool mapping_catch_faults(void);
void mapping_release_faults(bool was_blocked);

#endif
