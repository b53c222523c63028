/* The code of a NOTE_RELAUNCH: what the library has learnt about repairs in this job. */
#ifndef COMMON_RELAUNCH_H
#define COMMON_RELAUNCH_H

enum relaunch_reason {
    RELAUNCH_THIS_TIME,      /* this fault cannot be repaired, and the next one may */
    RELAUNCH_REPAIR_FAILED,  /* the program cannot go on after the last repair */
    RELAUNCH_WITHOUT_SPARES, /* no fault: spares can only do this job harm */
};

#endif
