#include "bench/schemes.h"

#include "codes/code.h"

bool scheme_has_groups(enum scheme scheme)
{
    return scheme >= SCHEME_RAID4;
}

int protection_tolerance(struct protection protection)
{
    switch (protection.scheme) {
    case SCHEME_LOCAL:
        return 0;
    case SCHEME_RDP:
    case SCHEME_XCODE:
        return 2;
    case SCHEME_RS:
        return protection.parity;
    default:
        return 1;
    }
}

bool protection_possible(struct protection protection)
{
    return protection.group_size > protection_tolerance(protection);
}

static int xcode_columns(int group_size)
{
    struct code *code = code_create(CODE_XCODE, group_size, 0);
    int columns = code ? code_columns(code) : group_size;
    code_destroy(code);
    return columns;
}

double protection_redundancy(struct protection protection)
{
    double parities = protection_tolerance(protection);
    switch (protection.scheme) {
    case SCHEME_LOCAL:
    case SCHEME_RAID4:
        return 0;
    case SCHEME_DOUBLE:
    case SCHEME_PARTNER:
        return 1;
    case SCHEME_XCODE:
        return parities / (xcode_columns(protection.group_size) - parities);
    default:
        return parities / (protection.group_size - parities);
    }
}

int schemes_read(const char *text, struct number_list *schemes, struct problem *problem)
{
    const char *names[SCHEME_RS - SCHEME_LOCAL + 2] = {0};
    for (enum scheme scheme = SCHEME_LOCAL; scheme <= SCHEME_RS; scheme++)
        names[scheme - SCHEME_LOCAL] = scheme_name(scheme);
    if (options_read_choices("--scheme", text, names, schemes, problem) < 0)
        return -1;
    for (int i = 0; i < schemes->count; i++)
        schemes->values[i] += SCHEME_LOCAL;
    return 0;
}
