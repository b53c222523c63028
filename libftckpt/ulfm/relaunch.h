/* Giving a fault up to ftrun, where a repair in the job is not safe or has not worked. */
#ifndef LIBFTCKPT_ULFM_RELAUNCH_H
#define LIBFTCKPT_ULFM_RELAUNCH_H

#include "common/relaunch.h"

/* Under ftrun, waits to be killed. Otherwise it prints the sentence and returns. */
void relaunch_ask(enum relaunch_reason reason, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
