/* Carries out the faults that --inject asks for. */
#ifndef LIBFTCKPT_CORE_INJECTOR_H
#define LIBFTCKPT_CORE_INJECTOR_H

#include <stdint.h>

/* Collective over the workers. Does not return on a rank that is to die or hang. */
int injector_fire(int64_t step);

#endif
