/* libevent's timers, in seconds. */
#ifndef SIDECAR_UTIL_LOOP_H
#define SIDECAR_UTIL_LOOP_H

#include <event2/event.h>

/* The first two parameters of a callback that needs neither. */
#define LOOP_EVENT                                                                                 \
    evutil_socket_t event_fd __attribute__((unused)), short event_kinds __attribute__((unused))

static inline void loop_after(struct event *timer, double seconds)
{
    long long microseconds = seconds > 0 ? (long long)(seconds * 1e6) : 0;
    struct timeval delay = {microseconds / 1000000, microseconds % 1000000};
    evtimer_add(timer, &delay);
}

/* In the loop's next turn, so that work which renews itself cannot keep the sockets waiting. */
static inline void loop_soon(struct event *timer)
{
    if (!evtimer_pending(timer, NULL))
        loop_after(timer, 0);
}

static inline void loop_free(struct event *event)
{
    if (event)
        event_free(event);
}

#endif
