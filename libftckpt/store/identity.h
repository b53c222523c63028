/* The computation that wrote a checkpoint. Every stored file has it in its header. */
#ifndef LIBFTCKPT_STORE_IDENTITY_H
#define LIBFTCKPT_STORE_IDENTITY_H

#include <stdint.h>

enum {
    IDENTITY_TEXT_SIZE = 208
};

struct identity_text {
    uint64_t checksum;             /* of the whole text; this is what is compared */
    char text[IDENTITY_TEXT_SIZE]; /* for messages; a longer one keeps its end */
};

/* All zero in a file of format 1. */
struct identity {
    uint64_t origin; /* the `run` in which the computation began */
    struct identity_text program, arguments, directory;
};

#endif
