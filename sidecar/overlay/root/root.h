/* What the parts of the root share: tree.c starts and stops it, roster.c talks to the daemons,
 * launch.c starts them, judge.c examines suspects, and admin.c answers ftctl. */
#ifndef SIDECAR_OVERLAY_ROOT_ROOT_H
#define SIDECAR_OVERLAY_ROOT_ROOT_H

#include "sidecar/overlay/peer.h"
#include "sidecar/overlay/root/plan.h"
#include "sidecar/util/loop.h"
#include "sidecar/util/remote_shell.h"

/* Times are daemon_now's. */
struct member {
    struct plan_node *node;
    struct peer *peer;
    char *reason;       /* for its verdict */
    bool closed;        /* it was found dead because its connections closed */
    uint64_t greeted;   /* the incarnation that last said hello */
    bool joined;        /* and that one has taken up its assignment */
    json_int_t awaited; /* the version of an assignment not yet confirmed, or 0 */
    struct exam *exam;  /* NULL unless it is under suspicion */

    struct remote_shell *shell; /* the latest, while it runs */
    bool launching;             /* from the wish for a daemon until it has joined or failed */
    double launch_deadline, launched_at, launch_pause;
    char *launch_failure; /* of the latest try */
};

struct tree {
    struct tree_options options; /* only its numbers and callbacks stay valid */
    struct daemon *daemon;
    struct plan *plan;
    struct member *members; /* as plan->nodes */
    struct launcher *launcher;
    struct judge *judge;
    struct event *replan, *remind;
    json_int_t version;
    size_t ungreeted;
    size_t admitted, joining; /* members sent a first assignment, and those yet to confirm it */
    struct succession *succession; /* NULL unless there is a standby */
    bool acting, planned, ready, stopping;
};

struct member *tree_member(const struct tree *tree, const char *host);

void tree_declare(struct tree *tree, struct member *member, enum node_verdict verdict,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Sends out the assignments that the plan has marked, in the loop's next turn. */
void tree_replan(struct tree *tree);

/* Has every daemon started, and waits for them. */
void roster_begin(struct tree *tree);

int roster_assign_root(struct tree *tree, struct problem *problem);

/* Callbacks, whose argument is the tree. */
void roster_replan(LOOP_EVENT, void *argument);
void roster_remind(LOOP_EVENT, void *argument);
void roster_take_control(void *argument, struct peer *peer, const struct hop *hop,
                         const struct message *message);

/* `boot` holds what is the same for every daemon. */
struct launcher *launcher_new(struct tree *tree, const struct tree_options *options, json_t *boot,
                              struct problem *problem);
void launcher_start(struct launcher *launcher, struct member *member);
void launcher_greeted(struct launcher *launcher, struct member *member);

/* Gives a daemon that has said hello its time to join. */
void launcher_await_join(struct launcher *launcher, struct member *member);

/* Whether any daemon of a node not given up still runs. */
bool launcher_is_busy(struct launcher *launcher);
void launcher_free(struct launcher *launcher);

struct judge *judge_new(struct tree *tree);
void judge_free(struct judge *judge);

/* On a hint with no evidence; on a watcher's "root.suspect"; on a "root.pong". */
void judge_examine(struct judge *judge, struct member *member);
void judge_complaint(struct judge *judge, const struct peer *watcher,
                     const struct message *message);
void judge_answer(struct judge *judge, struct member *member, unsigned network,
                  const struct message *message);

void judge_dismiss(struct judge *judge, struct member *member);
bool judge_is_busy(const struct judge *judge);

/* Which of two roots acts. That one keeps the other's roster the same as its own. */
struct succession *succession_new(struct tree *tree);
void succession_free(struct succession *succession);
void succession_take(struct succession *succession, const struct message *message);

/* The roster has changed. Accepts NULL. */
void succession_mirror(struct succession *succession);

/* Its argument is the tree. */
extern const struct module_type admin_module;

#endif
