/* What dmesg, syslog, the journal and /dev/kmsg put in front of a kernel message. */
#ifndef DIAG_LOGLINE_H
#define DIAG_LOGLINE_H

#include <stddef.h>

enum log_origin {
    ORIGIN_KERNEL,
    ORIGIN_UNKNOWN, /* dated as syslog does it, but not marked as the kernel's */
    ORIGIN_USER,
};

/* The pointers are into the line. */
struct logline {
    enum log_origin origin;
    const char *message;
    const char *after_tag; /* past what may be a program's syslog tag, or NULL */
    const char *host;
    size_t host_length;
    unsigned long repeats; /* if syslog has folded several into this one; its "]" is still there */
    double time; /* seconds on the log's own clock, good only for differences; or negative */
};

struct logline logline_parse(const char *line);

#endif
