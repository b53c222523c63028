/* A subcommand's command line. Each function returns 0, or -1 and a sentence. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "bench/report.h"
#include "common/problem.h"

#include <stdint.h>

/* Parses `entries`, --json and --help, whose text begins with `summary`. */
int options_parse(char **argv, const char *summary, const GOptionEntry *entries,
                  struct report *report, struct problem *problem);

/* One list of the entries of both. Free it with g_free. */
GOptionEntry *options_join(const GOptionEntry *first, const GOptionEntry *second);

/* `option` is the name to blame, as in "--repeat". */
int options_check_range(const char *option, double value, double least, double most,
                        struct problem *problem);

enum {
    OPTIONS_MAX_VALUES = 32
};

struct number_list {
    int count;
    int64_t values[OPTIONS_MAX_VALUES];
};

/* A whole number, which may end in K, M, G or T (also KiB, MB...) for powers of 1024. */
int options_read_number(const char *option, const char *text, int64_t least, int64_t most,
                        int64_t *number, struct problem *problem);

/* Such numbers with commas between them. */
int options_read_list(const char *option, const char *text, int64_t least, int64_t most,
                      struct number_list *list, struct problem *problem);

/* Words with commas between them, as indexes into `choices`, which ends with NULL. */
int options_read_choices(const char *option, const char *text, const char *const *choices,
                         struct number_list *list, struct problem *problem);

/* The text of an option, or its default. */
static inline const char *given_or(const char *given, const char *fallback)
{
    return given ? given : fallback;
}

/* As "64 MiB", in the largest unit that is exact. Free it with g_free. */
char *format_bytes(size_t bytes);

#endif
