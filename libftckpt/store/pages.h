/*
 * Huge pages for files in shared memory. Getting, mapping and freeing small pages costs several
 * times as much as filling them, and is most of a first checkpoint and of a relaunch.
 */
#ifndef LIBFTCKPT_STORE_PAGES_H
#define LIBFTCKPT_STORE_PAGES_H

#include <stddef.h>
#include <stdint.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Maps the start of a file where huge pages fit, or grows `old` to that. NULL and errno if not. */
uint8_t *pages_map(int fd, uint8_t *old, size_t old_bytes, size_t bytes);

/*
 * Asks for a huge page wherever one fits between these offsets of a mapped file, which may grow to
 * `to`. What the kernel will not give, as before Linux 6.1, is left for small pages.
 */
void pages_make_huge(int fd, uint8_t *mapping, size_t from, size_t to);

#endif
