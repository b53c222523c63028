/*
 * A named step of a protocol, "STAGE.STEP", at which tests kill processes. Only the programs of
 * tests/scenarios/chaos are compiled with these, and that suite finds every name by its tag.
 */
#ifndef COMMON_CRASH_H
#define COMMON_CRASH_H

#define CRASH_TAG "crash point "

void crash_point(const char *tagged_name);

#ifdef WITH_CRASH_POINTS
#define CRASH_POINT(name) crash_point(CRASH_TAG name)
#else
#define CRASH_POINT(name) ((void)0)
#endif

#endif
