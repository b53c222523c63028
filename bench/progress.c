#include "bench/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

void progress_show(int done, int total, const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    char text[64]; /* a line that wraps cannot be erased */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, ERASE_LINE "[%d/%d] %s", done + 1, total, text);
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
}
