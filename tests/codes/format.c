/* What the codes write is stored. These samples must hold for every later version. */
#include "codes/code.h"

#include <criterion/criterion.h>

Test(format, the_numbers_of_the_kinds)
{
    cr_assert(CODE_XOR == 1 && CODE_RDP == 2 && CODE_XCODE == 3 && CODE_RS == 4);
}

Test(format, the_primes_for_each_group_size)
{
    static const int rdp_rows[] = {1, 2, 4, 4, 6, 6, 10, 10, 10, 10, 12, 12, 16, 16, 16};
    static const int xcode_columns[] = {3, 3, 5, 5, 7, 7, 7, 7, 11, 11, 13, 13, 13, 13, 17};
    for (int members = 3; members <= 17; members++) {
        struct code *rdp = code_create(CODE_RDP, members, 0);
        cr_assert_eq(code_columns(rdp), members);
        cr_assert_eq(code_data_cells(rdp, members - 3), rdp_rows[members - 3]);
        cr_assert_eq(code_parity_cells(rdp, members - 2), rdp_rows[members - 3]);
        code_destroy(rdp);

        struct code *xcode = code_create(CODE_XCODE, members, 0);
        cr_assert_eq(code_columns(xcode), xcode_columns[members - 3]);
        cr_assert_eq(code_data_cells(xcode, 0), xcode_columns[members - 3] - 2);
        cr_assert_eq(code_parity_cells(xcode, 0), 2);
        code_destroy(xcode);
    }
}

/* Five members and cells of one byte. The data, column by column, is 37 n^2 + 11 n + 5 mod 256. */
static void assert_parity(enum code_kind kind, const char *expected, size_t expected_bytes)
{
    uint8_t data[32], parity[32] = {0};
    for (int n = 0; n < 32; n++)
        data[n] = (uint8_t)(37 * n * n + 11 * n + 5);

    struct code *code = code_create(kind, 5, 2);
    struct code_column columns[5], next = {data, parity};
    for (int c = 0; c < 5; c++) {
        columns[c] = next;
        next.data += code_data_cells(code, c);
        next.parity += code_parity_cells(code, c);
    }
    code_encode(code, columns, 1);
    cr_assert_eq((size_t)(next.parity - parity), expected_bytes);
    cr_assert_arr_eq(parity, expected, expected_bytes);
    code_destroy(code);
}

Test(format, a_stored_stripe_of_each_code)
{
    assert_parity(CODE_XOR, "\xec", 1);
    assert_parity(CODE_RDP, "\x19\xf1\x33\xef\x0f\x87\x04\x15", 8);
    assert_parity(CODE_XCODE, "\x6f\xa3\xb3\x23\xb5\xff\x19\xb5\xef\x55", 10);
    assert_parity(CODE_RS, "\x38\x00", 2);
}
