/* A low layer describes what went wrong here; the top layer decides whether to print it. */
#ifndef COMMON_PROBLEM_H
#define COMMON_PROBLEM_H

struct problem {
    char text[768];
};

void problem_describe(struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Writes the sentence (`problem` may be NULL, errno is kept) and yields -1. */
#define problem_set(problem, ...) (problem_describe(problem, __VA_ARGS__), -1)

#endif
