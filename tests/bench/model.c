/* The closed forms of the model, against seeded simulations of the same process. */
#include "bench/plan/model.h"

#include <criterion/criterion.h>
#include <math.h>

#define assert_close(actual, expected, share)                                                      \
    cr_assert(fabs((actual) / (expected)-1) < (share), "%g, not %g", (double)(actual),             \
              (double)(expected))

static double exponential(GRand *random, double rate)
{
    return -log(1 - g_rand_double(random)) / rate;
}

static double simulate_share(struct timing timing, double interval)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double elapsed = 0, kept = 0;
    for (int fault = 0; fault < 200000; fault++) {
        double up = exponential(random, timing.fault_rate);
        elapsed += up;
        kept += interval * floor(fmax(up - timing.recovery, 0) / (interval + timing.checkpoint));
    }
    return kept / elapsed;
}

Test(model, the_useful_share_matches_a_simulation)
{
    struct timing timing = {.fault_rate = 1e-3, .checkpoint = 20, .recovery = 100};
    for (int interval = 10; interval <= 1000; interval *= 10)
        assert_close(model_useful_share(timing, interval), simulate_share(timing, interval), 0.01);
}

Test(model, the_best_interval_is_a_peak_and_tends_to_youngs)
{
    struct timing timing = {.fault_rate = 1e-3, .checkpoint = 200, .recovery = 100};
    double best = model_best_interval(timing);
    cr_assert_gt(model_useful_share(timing, best), model_useful_share(timing, best * 1.01));
    cr_assert_gt(model_useful_share(timing, best), model_useful_share(timing, best * 0.99));

    timing = (struct timing){.fault_rate = 1e-6, .checkpoint = 2};
    assert_close(model_best_interval(timing), sqrt(2 * 2 / 1e-6), 0.01);
}

enum {
    NODES = 400
};

/* Groups are runs of `members`; with `ring`, every run of neighbours is one. */
static double simulate_burst(int size, int members, int tolerance, bool ring)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int trials = 40000, fatal = 0;
    for (int trial = 0; trial < trials; trial++) {
        bool lost[NODES] = {0}, beyond_repair = false;
        int in_group[NODES] = {0};
        for (int count = 0; count < size;) {
            int node = g_rand_int_range(random, 0, NODES);
            if (lost[node])
                continue;
            lost[node] = true;
            count++;
            beyond_repair |= ring ? lost[(node + 1) % NODES] || lost[(node + NODES - 1) % NODES]
                                  : ++in_group[node / members] > tolerance;
        }
        fatal += beyond_repair;
    }
    return (double)fatal / trials;
}

static double chance_per_burst(int size, enum scheme scheme, int nodes)
{
    struct burst burst = {size, 1e-9};
    struct fault_pattern faults = {NODES, &burst, 1};
    return model_loss_rate(&faults, nodes, (struct protection){scheme, 8, 3}, 1) / burst.rate;
}

Test(model, losses_by_bursts_match_a_simulation)
{
    assert_close(chance_per_burst(14, SCHEME_DOUBLE, NODES), simulate_burst(14, 2, 1, false), 0.08);
    assert_close(chance_per_burst(14, SCHEME_PARTNER, NODES), simulate_burst(14, 2, 1, true), 0.08);
    assert_close(chance_per_burst(5, SCHEME_RAID5, NODES), simulate_burst(5, 8, 1, false), 0.08);
    assert_close(chance_per_burst(14, SCHEME_RDP, NODES), simulate_burst(14, 8, 2, false), 0.08);
    assert_close(chance_per_burst(35, SCHEME_RS, NODES), simulate_burst(35, 8, 3, false), 0.08);
}

Test(model, a_larger_job_is_copies_of_the_traced_machine)
{
    assert_close(chance_per_burst(14, SCHEME_RDP, 250 * NODES),
                 250 * chance_per_burst(14, SCHEME_RDP, NODES), 1e-9);
    assert_close(chance_per_burst(NODES, SCHEME_RDP, 8), 1, 1e-9);
    cr_assert_lt(chance_per_burst(2, SCHEME_RDP, NODES), 1e-12);
}

Test(model, losses_by_chance_match_the_formulas_for_disk_arrays)
{
    double rate = 1e-8, recovery = 60;
    struct burst burst = {1, 100000 * rate};
    struct fault_pattern faults = {100000, &burst, 1};
    struct protection protection = {SCHEME_RAID5, 8, 0};
    assert_close(model_loss_rate(&faults, 100000, protection, recovery),
                 100000 * rate * 7 * rate * recovery, 1e-3);
    protection.scheme = SCHEME_RDP;
    assert_close(model_loss_rate(&faults, 100000, protection, recovery),
                 100000 * rate * 21 * pow(rate * recovery, 2), 1e-3);
    protection.scheme = SCHEME_LOCAL;
    assert_close(model_loss_rate(&faults, 100000, protection, recovery), burst.rate, 1e-6);
}
