/* This file shares nothing with the fast codes, so that one mistake cannot be in both. */
#include "codes/reference.h"

/* One byte position of a stripe: the byte at `at` in every cell. */
struct plane {
    const struct code_column *columns;
    size_t cell_bytes;
    size_t at;
};

static uint8_t data(struct plane plane, int row, int column)
{
    return plane.columns[column].data[(size_t)row * plane.cell_bytes + plane.at];
}

static uint8_t *parity(struct plane plane, int row, int column)
{
    return &plane.columns[column].parity[(size_t)row * plane.cell_bytes + plane.at];
}

/* The first prime among from, from + direction, and so on. */
static int find_prime(int from, int direction)
{
    for (int candidate = from;; candidate += direction) {
        int divisor = 2;
        while (candidate % divisor != 0)
            divisor++;
        if (divisor == candidate)
            return candidate;
    }
}

static uint8_t row_sum(struct plane plane, int row, int data_columns)
{
    uint8_t sum = 0;
    for (int column = 0; column < data_columns; column++)
        sum ^= data(plane, row, column);
    return sum;
}

static void encode_rdp(struct plane plane, int k)
{
    int p = find_prime(k + 1, +1);
    uint8_t diagonals[CODE_MAX_COLUMNS] = {0};
    for (int r = 0; r < p - 1; r++) {
        *parity(plane, r, k) = row_sum(plane, r, k);
        for (int c = 0; c < k; c++)
            diagonals[(r + c) % p] ^= data(plane, r, c);
        diagonals[(r + p - 1) % p] ^= *parity(plane, r, k);
    }
    for (int d = 0; d < p - 1; d++)
        *parity(plane, d, k + 1) = diagonals[d];
}

static void encode_xcode(struct plane plane, int members)
{
    int p = find_prime(members, -1);
    for (int i = 0; i < p; i++) {
        uint8_t rising = 0, falling = 0;
        for (int k = 0; k <= p - 3; k++) {
            rising ^= data(plane, k, (i + k + 2) % p);
            falling ^= data(plane, k, (i - k - 2 + p) % p);
        }
        *parity(plane, 0, i) = rising;
        *parity(plane, 1, i) = falling;
    }
}

static uint8_t field_product(unsigned a, unsigned b)
{
    unsigned product = 0;
    for (; b != 0; b >>= 1) {
        if (b & 1)
            product ^= a;
        a = (a << 1) ^ (a & 0x80 ? 0x11d : 0);
    }
    return (uint8_t)product;
}

static uint8_t field_inverse(unsigned a)
{
    uint8_t inverse = 1;
    while (field_product(a, inverse) != 1)
        inverse++;
    return inverse;
}

static void encode_reed_solomon(struct plane plane, int members, int k)
{
    for (int i = k; i < members; i++) {
        for (plane.at = 0; plane.at < plane.cell_bytes; plane.at++)
            *parity(plane, 0, i) = 0;
        for (int j = 0; j < k; j++) {
            uint8_t coefficient = field_inverse((unsigned)(i ^ j));
            for (plane.at = 0; plane.at < plane.cell_bytes; plane.at++)
                *parity(plane, 0, i) ^= field_product(coefficient, data(plane, 0, j));
        }
    }
}

void reference_encode(enum code_kind kind, int members, int parities,
                      const struct code_column *columns, size_t cell_bytes)
{
    struct plane plane = {columns, cell_bytes, 0};
    switch (kind) {
    case CODE_XOR:
        for (; plane.at < cell_bytes; plane.at++)
            *parity(plane, 0, members - 1) = row_sum(plane, 0, members - 1);
        break;
    case CODE_RDP:
        for (; plane.at < cell_bytes; plane.at++)
            encode_rdp(plane, members - 2);
        break;
    case CODE_XCODE:
        for (; plane.at < cell_bytes; plane.at++)
            encode_xcode(plane, members);
        break;
    case CODE_RS:
        encode_reed_solomon(plane, members, members - parities);
        break;
    case CODE_NONE:
    case CODE_KINDS_END:
        break;
    }
}
