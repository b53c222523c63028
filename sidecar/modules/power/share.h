/* Dividing a power budget among the places below a master. All in watts. */
#ifndef SIDECAR_MODULES_POWER_SHARE_H
#define SIDECAR_MODULES_POWER_SHARE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct share {
    double demand, ceiling;
    double held;  /* the most that it may be using, counting a grant that is on its way */
    double grant; /* the result */
};

/*
 * Aims at shares by demand, but raises one only by what the others have given up already. So the
 * sum of the larger of `held` and `grant` never rises past the budget, in whatever order they act.
 */
void share_divide(struct share *shares, size_t count, double budget, bool may_raise);

enum {
    UNANSWERED_MAX = 8 /* more are merged into the last, which errs on the safe side */
};

/* The grants that a place has not answered, and so may yet act on. All zero is none. */
struct unanswered {
    int count;
    struct {
        int64_t round;
        double watts;
    } grants[UNANSWERED_MAX];
};

void unanswered_add(struct unanswered *unanswered, int64_t round, double watts);
void unanswered_drop_through(struct unanswered *unanswered, int64_t round);
double unanswered_most(const struct unanswered *unanswered);

#endif
