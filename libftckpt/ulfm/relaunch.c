#include "libftckpt/ulfm/relaunch.h"

#include "libftckpt/base/sidecar.h"

#include <stdarg.h>
#include <stdio.h>

void relaunch_ask(enum relaunch_reason reason, const char *format, ...)
{
    struct problem why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    sidecar_say(NOTE_RELAUNCH, (int)reason, "%s", why.text);
    sidecar_await_relaunch();
}
