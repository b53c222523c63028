#include "libftckpt/store/checksum.h"

#include <criterion/criterion.h>
#include <glib.h>

static uint32_t bitwise_crc32c(const uint8_t *bytes, size_t count)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return ~crc;
}

Test(checksum, has_the_published_check_values)
{
    uint32_t sum;
    checksum_blocks((const uint8_t *)"123456789", 9, &sum);
    cr_assert_eq(sum, 0xe3069283);
    cr_assert_eq(checksum_record(0, "123456789", 9), 0x995dc9bbdf1939fa);
}

Test(checksum, copying_kernel_matches_the_definition_at_any_length_and_alignment)
{
    enum {
        MOST = 3 * CHECKSUM_SPAN
    };
    static _Alignas(64) uint8_t source[MOST + 64], target[MOST + 64];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (uint8_t)g_rand_int(random);
    for (int trial = 0; trial < 60; trial++) {
        size_t bytes = trial < 4 ? (size_t)trial * CHECKSUM_SPAN : g_rand_int(random) % MOST;
        const uint8_t *from = source + trial;
        uint32_t copied[MOST / CHECKSUM_BLOCK], summed[MOST / CHECKSUM_BLOCK];
        memset(target, 0xaa, sizeof target);
        checksum_copy(target, from, bytes, copied);
        checksum_blocks(from, bytes, summed);
        cr_assert_eq(memcmp(target, from, bytes), 0);
        cr_assert_eq(target[bytes], 0xaa);
        for (size_t at = 0; at < bytes; at += CHECKSUM_BLOCK) {
            uint32_t expected = bitwise_crc32c(from + at, MIN(CHECKSUM_BLOCK, bytes - at));
            cr_assert_eq(copied[at / CHECKSUM_BLOCK], expected);
            cr_assert_eq(summed[at / CHECKSUM_BLOCK], expected);
        }
    }
}
