#include "common/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_inside_character(const char *at)
{
    return (*at & 0xC0) == 0x80;
}

/* A sentence begins with the place and ends with the cause, so its middle gives way. */
static void shorten(const char *whole, struct problem *problem)
{
    size_t half = (sizeof problem->text - sizeof "...") / 2;
    const char *cut = whole + half, *rest = whole + strlen(whole) - half;
    while (cut > whole && is_inside_character(cut))
        cut--;
    while (is_inside_character(rest))
        rest++;
    snprintf(problem->text, sizeof problem->text, "%.*s...%s", (int)(cut - whole), whole, rest);
}

void problem_describe(struct problem *problem, const char *format, ...)
{
    if (!problem)
        return;
    int saved_errno = errno;
    /* Through a copy, so that a caller can wrap the sentence that is already there. */
    struct problem described;
    char *whole;
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(described.text, sizeof described.text, format, arguments);
    if (length >= (int)sizeof described.text && vasprintf(&whole, format, again) > 0) {
        shorten(whole, &described);
        free(whole);
    }
    va_end(again);
    va_end(arguments);
    *problem = described;
    errno = saved_errno;
}
