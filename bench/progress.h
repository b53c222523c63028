/* One line on stderr that says what is being measured. It appears only on a terminal. */
#ifndef BENCH_PROGRESS_H
#define BENCH_PROGRESS_H

/* `done` of `total` parts are finished, and the text names the next. */
void progress_show(int done, int total, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void progress_clear(void);

#endif
