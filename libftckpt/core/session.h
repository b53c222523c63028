/* All that the library knows, from ftckpt_init or ftckpt_run to their end. The API has no handle.
 */
#ifndef LIBFTCKPT_CORE_SESSION_H
#define LIBFTCKPT_CORE_SESSION_H

#include "libftckpt/core/pacing.h"
#include "libftckpt/core/warmer.h"
#include "libftckpt/injob/crew.h"
#include "libftckpt/redundancy/exchange.h"
#include "libftckpt/redundancy/incremental.h"

#include "libftckpt/store/store.h"

struct cleanup {
    struct cleanup *next;
    void (*run)(void *);
    void *arg;
};

/* The checkpoint that a restore would give. */
struct checkpoint {
    struct generation generation;
    int64_t step;
    struct extent *data; /* NULL on a parity keeper */
    struct image image;
    bool verified; /* and the application has not computed since */
};

/* The checkpoint being written. */
struct writing {
    bool active;
    bool partial;
    struct extent_header header;
    struct snapshot snapshot;
    struct extent *data;
    struct extent *copy; /* with --lean, where `data` goes once it is committed */
    double stood_still;
    uint64_t sent_before;
    int code;
    struct problem problem;
};

/* Directories on this host of ranks that now run elsewhere. */
struct strays {
    struct store **stores;
    int *roles;
    int count;
};

struct session {
    bool active;
    bool has_body;
    struct settings settings;
    struct launch launch;
    struct crew crew;
    int *names; /* the world rank that each role began as, which names its directory */
    struct problem problem;
    uint16_t number; /* sessions that the program had before this one */
    struct identity identity;

    struct store *store;
    struct store *prepared; /* on a spare: warm files for the day it takes over */
    struct strays strays;

    bool cannot_regroup; /* the scheme fitted the job until it lost hosts */
    struct guards guards;
    struct exchange exchange;
    struct incremental incremental;
    struct warmer warmer;
    size_t warmed_for;

    struct regions regions;
    struct cleanup *cleanups;
    struct cleanup *allocations;
    struct extent *resident; /* with --lean, the memory of ftckpt_alloc */
    size_t resident_bytes;

    struct checkpoint last;
    struct generation older;
    uint32_t sequence;
    unsigned commits_in_a_row;
    struct writing writing;
    struct ftckpt_cost cost;
    uint64_t job_bytes;

    struct pacing pacing;
    struct injection injections[INJECT_MAX];
    int injection_count;

    bool resumed; /* the application was last started from a checkpoint */
    bool must_restore;
    bool halted;
    int failure;          /* of init or a restore: every later collective call returns it */
    void (*repair)(void); /* does not return; set while a fault can be repaired in the job */
};

extern struct session session;

/* Reads the settings and holds the first meeting. Call session_end whatever it returns. */
int session_begin(MPI_Comm comm, bool has_body);
void session_end(void);

/* crew_meet. A spare that gets a role, even at the first meeting, tells ftrun. */
int session_meet(struct problem *problem);

static inline bool session_is_leader(void)
{
    return session.crew.role == 0;
}

/*
 * The first run from `earliest` on that this session may use. Parts of the world that checkpoint on
 * their own sign their runs, since ftrun tells all of them the last commit of any.
 */
uint64_t session_own_run(uint64_t earliest);

/* Whether the session has all ranks of the job. */
bool session_spans_the_job(void);

/* The rank's own store, and then the strays that it looks after. */
static inline int session_store_count(void)
{
    return 1 + session.strays.count;
}

static inline struct store *session_store_at(int index)
{
    return index == 0 ? session.store : session.strays.stores[index - 1];
}

/* The directory of this session's files for the rank of that name, to be freed. */
char *session_store_path(int name);

/* Call it when session.last has become a newly committed checkpoint. */
void session_committed(void);

void session_run_cleanups(void);

/* Drops what the application gave or was given: its regions and its allocations. */
void session_forget(void);

/*
 * The way out of every public call: reports an error, whose cause is session.problem, and returns
 * the code. A fault never returns while it can be repaired.
 */
int session_report(int code);

/* The same for an error of this rank alone. */
int session_report_own(int code);

/* The same for an error that ends the job, which ftrun must know of. */
int session_give_up(int code);

/* Whether the public function `call` may be used now. An error has been reported. */
int session_admit(const char *call);

#endif
