/* The finder, on a made-up file system and clock. */
#ifndef TESTS_RESTART_MODEL_H
#define TESTS_RESTART_MODEL_H

#include "sidecar/restart/finder.h"

extern struct finder *finder;
extern GArray *files;
extern struct look look;
extern GString *found; /* each set as "[NAME@VERSION ...]", of its new files */
extern struct set *last;
extern int rests; /* signs that the set that was put back lacked a part */
extern bool prints, sleeps;
extern void (*on_set)(const struct set *set);

void begin(int ranks);

/* The file's sum stands for the version of its content. */
void put(const char *path, int version, int size);

/* The finder looks twenty times a second. */
void pass(double seconds);

#endif
