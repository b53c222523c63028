#include "libftckpt/hdf5/superblock.h"

#include <endian.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIGNATURE "\211HDF\r\n\032\n"

enum {
    FIRST_USER_BLOCK = 512,
    /* From version 2 on, four addresses and a checksum follow these bytes. */
    AT_VERSION = 8,
    AT_ADDRESS_BYTES = 9,
    AT_FLAGS = 11,
    AT_ADDRESSES = 12,
    FIRST_VERSION_WITH_FLAGS = 3,
};

/* The signature may follow a block of the user's, whose size is a power of two. */
bool superblock_read(int fd, struct superblock *superblock)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    for (off_t at = 0; at < status.st_size; at = at ? 2 * at : FIRST_USER_BLOCK) {
        *superblock = (struct superblock){.offset = at, .file_bytes = status.st_size};
        if (pread(fd, superblock->bytes, SUPERBLOCK_BYTES, at) > 0 &&
            memcmp(superblock->bytes, SIGNATURE, sizeof SIGNATURE - 1) == 0)
            return true;
    }
    return false;
}

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

/* Bob Jenkins's lookup3, which the format prescribes. */
static uint32_t sum_metadata(const uint8_t *bytes, size_t size)
{
    static const int mixing[] = {4, 6, 8, 16, 19, 4}, ending[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t seed = 0xdeadbeef + (uint32_t)size, state[3] = {seed, seed, seed};
    for (size_t at = 0; at < size; at += sizeof state) {
        for (size_t i = 0; i < sizeof state && at + i < size; i++)
            state[i / 4] += (uint32_t)bytes[at + i] << i % 4 * 8;
        for (int i = 0; i < 6 && at + sizeof state < size; i++) {
            uint32_t *last = &state[(i + 2) % 3];
            state[i % 3] = (state[i % 3] - *last) ^ rotate(*last, mixing[i]);
            *last += state[(i + 1) % 3];
        }
    }
    for (int i = 0; i < 7; i++) {
        uint32_t *word = &state[(i + 2) % 3], other = state[(i + 1) % 3];
        *word = (*word ^ other) - rotate(other, ending[i]);
    }
    return htole32(state[2]);
}

size_t superblock_as_closed(const struct superblock *superblock, uint8_t closed[SUPERBLOCK_BYTES])
{
    const uint8_t *bytes = superblock->bytes;
    size_t summed = AT_ADDRESSES + 4 * (size_t)bytes[AT_ADDRESS_BYTES];
    uint32_t sum;
    if (bytes[AT_VERSION] < FIRST_VERSION_WITH_FLAGS || !bytes[AT_FLAGS] ||
        summed + sizeof sum > SUPERBLOCK_BYTES)
        return 0;
    sum = sum_metadata(bytes, summed);
    if (memcmp(bytes + summed, &sum, sizeof sum) != 0)
        return 0;
    memcpy(closed, bytes, summed);
    closed[AT_FLAGS] = 0;
    sum = sum_metadata(closed, summed);
    memcpy(closed + summed, &sum, sizeof sum);
    return summed + sizeof sum;
}
