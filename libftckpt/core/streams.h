/* The program's buffered output. */
#ifndef LIBFTCKPT_CORE_STREAMS_H
#define LIBFTCKPT_CORE_STREAMS_H

/* What the program wrote before a checkpoint is never written again, so it must not stay behind. */
void streams_flush(void);

#endif
