#include "sidecar/bus/stream.h"

#include <criterion/criterion.h>

static bool offer(struct inbox *inbox, uint64_t stream, uint64_t sequence, uint64_t floor)
{
    struct hop hop = {.stream = stream, .sequence = sequence, .floor = floor};
    bool expected = inbox_expects(inbox, &hop);
    if (expected)
        inbox_take(inbox, 10 * sequence);
    return expected;
}

Test(stream, an_inbox_takes_messages_in_order_and_settles_them_later)
{
    struct inbox inbox = {0};
    cr_assert(offer(&inbox, 7, 1, 1) && !offer(&inbox, 7, 3, 1) && !offer(&inbox, 7, 1, 1));
    cr_assert(offer(&inbox, 7, 2, 1));
    cr_assert(!inbox_settle(&inbox, 9));
    cr_assert(inbox_settle(&inbox, 19) && inbox.settled == 1 && inbox.received == 2);
    cr_assert(offer(&inbox, 7, 9, 9), "the sender has let the gap go");
    cr_assert(offer(&inbox, 8, 1, 1) && inbox.settled == 0, "a new sender starts again");
}

Test(stream, each_number_is_new_once_in_any_nearby_order)
{
    enum {
        COUNT = 20000
    };
    static bool met[2][COUNT + 1000];
    struct seen *seen = seen_new();
    GRand *random = g_rand_new_with_seed(3);
    for (int base = 0; base < COUNT; base++) {
        int origin = base % 2, number = base + g_rand_int_range(random, 0, 1000);
        if (seen_add(seen, (uint64_t)origin, (uint64_t)number) == met[origin][number])
            cr_assert_fail("number %d of origin %d", number, origin);
        met[origin][number] = true;
    }
    seen_age(seen);
    cr_assert(!seen_add(seen, 0, 5));
    seen_age(seen);
    cr_assert(!seen_add(seen, 0, 5) && seen_add(seen, 1, 5));
}
