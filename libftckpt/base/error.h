/* Inside the library a function returns an FTCKPT_* code, and its cause in a struct problem. */
#ifndef LIBFTCKPT_BASE_ERROR_H
#define LIBFTCKPT_BASE_ERROR_H

#include "common/problem.h"

#include <ftckpt.h>
#include <stdbool.h>

#define fail(problem, code, ...) (problem_describe(problem, __VA_ARGS__), (code))
#define fail_memory(problem) fail(problem, FTCKPT_ERR_MEMORY, "out of memory")

/* For the store's calls, which return -1. */
static inline int store_status(int result)
{
    return result < 0 ? FTCKPT_ERR_STORE : FTCKPT_OK;
}

/* Keeps the sentence for ftckpt_last_error, and prints it if `print`. */
void error_record(const struct problem *problem, bool print);
const char *error_last(void);

/* "2, 5" or, when they are many, "0-63,70". Returns the text. */
const char *error_list_ranks(const int *ranks, size_t count, struct problem *list);

#endif
