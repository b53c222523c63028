/* How much memory is left, in bytes. To run out brings the OOM killer, and not an error. */
#ifndef LIBFTCKPT_STORE_ROOM_H
#define LIBFTCKPT_STORE_ROOM_H

#include <stdint.h>

static inline uint64_t room_left(uint64_t limit, uint64_t used)
{
    return limit > used ? limit - used : 0;
}

uint64_t room_in_memory(void);

/* By how much the file can grow: a tmpfs may promise more than the host has. */
uint64_t room_for_file(int fd);

/* This process's use, as named in /proc/self/status, like "RssAnon:". */
uint64_t room_used(const char *field);

#endif
