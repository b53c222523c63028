/* The XOR of several buffers. ISA-L's limits on count, length and alignment end here. */
#ifndef CODES_XOR_H
#define CODES_XOR_H

#include <stddef.h>

/*
 * Both set buffers[sources] to the XOR of the one or more buffers before it, which it must not
 * overlap. xor_streamed may write past the cache: call xor_publish before another core reads the
 * result. xor_cached is for a result that is about to be a source.
 */
void xor_streamed(void **buffers, int sources, size_t bytes);
void xor_cached(void **buffers, int sources, size_t bytes);

void xor_into(void *target, const void *source, size_t bytes);

void xor_publish(void);

#endif
