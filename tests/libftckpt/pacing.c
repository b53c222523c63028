#include "libftckpt/checkpoint/pacing.h"

#include <criterion/criterion.h>
#include <math.h>

/* Daly's expected time for a unit of work, with exponential failures. */
static double expected_time(double interval, double cost, double mtbf)
{
    return mtbf * expm1((interval + cost) / mtbf) / interval;
}

Test(pacing, the_interval_minimises_the_expected_run_time)
{
    const double cases[][2] = {{0.1, 3600}, {5, 3600}, {60, 86400}, {30, 300}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        double cost = cases[i][0], mtbf = cases[i][1], best = pacing_optimum(cost, mtbf);
        cr_assert_lt(expected_time(best, cost, mtbf), expected_time(best * 1.02, cost, mtbf));
        cr_assert_lt(expected_time(best, cost, mtbf), expected_time(best * 0.98, cost, mtbf));
    }
    cr_assert_eq(pacing_optimum(100, 10), 10);
}
