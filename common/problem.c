#include "common/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void problem_describe(struct problem *problem, const char *format, ...)
{
    if (!problem)
        return;
    int saved_errno = errno;
    /* Through a copy, so that a caller can wrap the sentence that is already there. */
    struct problem described;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.text, sizeof described.text, format, arguments);
    va_end(arguments);
    *problem = described;
    errno = saved_errno;
}
