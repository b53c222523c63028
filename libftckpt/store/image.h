/* The payload of a data extent: the regions' bytes, then a table of them sorted by name. */
#ifndef LIBFTCKPT_STORE_IMAGE_H
#define LIBFTCKPT_STORE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Offsets count from the start of the payload. */
struct image_entry {
    uint64_t name; /* ends with a NUL */
    uint64_t offset;
    uint64_t bytes;
};

/* The last bytes of the payload. The entries stand just before it, and the names before them. */
struct image_trailer {
    uint64_t count;
};

struct image {
    const uint8_t *payload;
    const struct image_entry *entries;
    size_t count;
};

struct image_region {
    const char *name;
    const uint8_t *data;
    size_t bytes;
};

/* False if the table points outside the payload. */
bool image_open(struct image *image, const uint8_t *payload, size_t bytes);

struct image_region image_region(const struct image *image, size_t index);
bool image_find(const struct image *image, const char *name, struct image_region *region);

#endif
