#include "libftckpt/core/streams.h"

#include <stdio.h>

void streams_flush(void)
{
    fflush(NULL);
}
