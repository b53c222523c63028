/*
 * Kills a rank at an exact point inside the library, by counting the library's own writes of
 * headers, sends and collectives. It needs ftrun, whose status page tells what the rank is doing.
 */
#ifndef TESTS_PROGRAMS_TRIPWIRE_H
#define TESTS_PROGRAMS_TRIPWIRE_H

/*
 * "checkpoint:RANK:STEP:N" or "recovery:RANK:0:N": die at the N-th operation of the first
 * checkpoint from STEP on, or of a recovery from a fault. RANK -1 is every rank. With ":lose" the
 * rank's store goes too. It fires once, and leaves the file tripped-KIND-RANK.
 */
void tripwire_set(const char *spec);

#endif
