/* The name of one checkpoint. A step cannot name it: after a fall-back a step is written twice. */
#ifndef COMMON_GENERATION_H
#define COMMON_GENERATION_H

#include <stdbool.h>
#include <stdint.h>

/* Ordered by session, run, epoch and sequence. All zero means none. */
struct generation {
    uint64_t run;      /* the launch: microseconds since 1970, and above every earlier launch */
    uint16_t epoch;    /* in-job recoveries of that session so far */
    uint16_t session;  /* calls of ftckpt_init or ftckpt_run that the program made before */
    uint32_t sequence; /* checkpoints begun in that epoch, from 1 */
};

enum {
    GENERATION_TEXT_SIZE = 48
};

static inline bool generation_exists(struct generation generation)
{
    return generation.run != 0;
}

int generation_compare(struct generation a, struct generation b);

/* As "RUN.EPOCH.SEQUENCE", with ".SESSION" after it unless that is 0. Returns `text`. */
char *generation_format(struct generation generation, char text[GENERATION_TEXT_SIZE]);
bool generation_parse(const char *text, struct generation *generation);

#endif
