/*
 * Every setting. One of ftrun's is an option, FTCKPT_<NAME> in the environment, and a key of
 * --config. One of the service's is a key of ftckptd.conf.
 */
#ifndef COMMON_SETTINGS_H
#define COMMON_SETTINGS_H

#include "codes/list.h"
#include "common/problem.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum scheme {
    SCHEME_AUTO,
    SCHEME_LOCAL,
    SCHEME_DOUBLE,
    SCHEME_PARTNER,
    SCHEME_RAID4,
    /* One follows for each row of codes/list.h, whether or not it has a name here. */
    SCHEME_RAID5 = SCHEME_RAID4 + CODE_XOR,
    SCHEME_RDP = SCHEME_RAID4 + CODE_RDP,
    SCHEME_XCODE = SCHEME_RAID4 + CODE_XCODE,
    SCHEME_RS = SCHEME_RAID4 + CODE_RS,
    SCHEMES_END = SCHEME_RAID4 + CODE_KINDS_END
};

/* Every scheme but auto, as one string. */
#define SCHEME_ROW_NAME(kind, scheme, losses) ", " #scheme
#define SCHEME_NAMES "local, double, partner, raid4" CODE_LIST(SCHEME_ROW_NAME)

/* The code of its groups; a copy is the XOR of one column. CODE_NONE for auto and local. */
enum code_kind scheme_code(enum scheme scheme);
const char *scheme_name(enum scheme scheme);

struct interval {
    enum {
        INTERVAL_AUTO,
        INTERVAL_SECONDS,
        INTERVAL_STEPS
    } kind;
    double seconds;
    int64_t steps;
};

/* Values of a SETTING_TIMEOUT beside a number of seconds. */
#define TIMEOUT_AUTO 0.0
#define TIMEOUT_OFF (-1.0)

enum {
    JOB_NAME_MAX = 128,
    RANKS_MAX = 1 << 24,
    SETTING_VARIABLE_SIZE = 48
};

/* Times are in seconds. Strings point into the text that they were set from; NULL is none. */
struct settings {
    /* Read by the library. */
    enum scheme scheme;
    int stride; /* 0: placement finds the groups */
    int group_size;
    int parity;
    int spares;
    int min_ranks; /* 0: the job never shrinks */
    struct interval interval;
    double mtbf;     /* 0: observed */
    const char *job; /* safe as one path component */
    const char *store;
    bool fresh, resume_anyway, ignore_early_rank;
    bool async, incremental, lean;
    const char *inject;

    /* Read by ftrun, and some by the service too. */
    int workers; /* 0: not given */
    const char *host, *hostfile, *launcher;
    double hang_timeout;
    double node_timeout, outage_timeout;
    bool node_timeout_auto; /* witnesses who agree may shorten it */
    const char *fencing;
    bool ignore_stragglers;
    double launch_timeout, repair_timeout, exit_timeout;
    int max_restarts;
    bool keep;
    const char *events;
    bool dashboard;
    const char *dashboard_listen, *dashboard_token_file;
    const char *durable;
    struct interval durable_interval;
    int durable_keep;
    double durable_timeout;
    const char *rules, *policy, *history, *on_fault, *topology, *domain;
    int network_share; /* percent */
    const char *sensors, *sensor_root, *kernel_log, *signatures;
    double sensor_interval;
    const char *service_net;
    double halt_before; /* 0: never */
    bool requeue;
    bool verify;
    const char *verify_ignore;
    const char *enclave, *enclave_policy;
    int fanout; /* 0: from the node count */

    /* Read by ftrun, for a program that does not link the library. */
    const char *app, *settings_from;
    const char *restart_files, *resume_args, *edit_args;
    const char *progress_file, *output_files;
    bool appends_output, saves_at_halt, saves_at_once, reads_older_files;
    const char *halt_signal, *halt_command;
    const char *retry_on_exit;

    /* Read by the service alone. */
    struct {
        const char *name;
        const char *root, *standby; /* hosts */
        int port;
        const char *key, *directory;
        const char *expect;
        const char *drain; /* a scheduler's name */
        int drain_limit;   /* 0: from the node count */
        const char *watchdog;
        double watchdog_timeout;
    } service;
};

enum setting_type {
    SETTING_FLAG,         /* bool */
    SETTING_COUNT,        /* int, from `least` to `most` */
    SETTING_DURATION,     /* double, above 0 */
    SETTING_TIMEOUT,      /* double: a duration, "auto" or "off" */
    SETTING_NODE_TIMEOUT, /* a duration, or "auto", which also sets node_timeout_auto */
    SETTING_INTERVAL,
    SETTING_SCHEME,
    SETTING_TEXT,
    SETTING_PATH,  /* text, which ftrun makes absolute */
    SETTING_LINES, /* text; each time that it is given adds a line */
    SETTING_JOB,
    SETTING_INJECTIONS,
};

enum setting_user {
    USED_BY_FTRUN = 1,
    USED_BY_LIBRARY = 2,
    USED_BY_SERVICE = 4,
};

struct setting {
    const char *name; /* the option, without its dashes */
    enum setting_type type;
    size_t offset;        /* in struct settings */
    const char *argument; /* its name in the help */
    const char *fallback; /* the default, as a user would write it; NULL leaves the field zero */
    const char *help;
    int least, most;
    unsigned used_by; /* a mask of enum setting_user */
};

/* The first setting of any of `users` after `previous`, which is NULL at the start; or NULL. */
const struct setting *setting_next(const struct setting *previous, unsigned users);

/* Letter case and the difference between '-' and '_' are ignored. NULL if there is none. */
const struct setting *setting_find_for(const char *name, unsigned users);

static inline const struct setting *setting_find(const char *name)
{
    return setting_find_for(name, USED_BY_FTRUN);
}

/* "FTCKPT_GROUP_SIZE" for group-size. Returns `variable`. */
char *setting_variable(const struct setting *setting, char variable[SETTING_VARIABLE_SIZE]);

/* `text` must outlive `settings`. The problem says what is wrong with it, but not whose it is. */
int setting_apply(const struct setting *setting, const char *text, struct settings *settings,
                  struct problem *problem);

void settings_defaults(struct settings *settings);

/* The defaults, then the library's variables; an empty one counts as unset. Allocates nothing. */
int settings_from_environment(struct settings *settings, struct problem *problem);

/* "90", "1.5s", "250ms", "5m", "2h" or "1d", in any locale. */
bool duration_parse(const char *text, double *seconds);

#endif
