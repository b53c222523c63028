#include "common/generation.h"

#include <inttypes.h>
#include <stdio.h>

int generation_compare(struct generation a, struct generation b)
{
    if (a.session != b.session)
        return a.session < b.session ? -1 : 1;
    if (a.run != b.run)
        return a.run < b.run ? -1 : 1;
    if (a.epoch != b.epoch)
        return a.epoch < b.epoch ? -1 : 1;
    return (a.sequence > b.sequence) - (a.sequence < b.sequence);
}

char *generation_format(struct generation generation, char text[GENERATION_TEXT_SIZE])
{
    int length = snprintf(text, GENERATION_TEXT_SIZE, "%" PRIu64 ".%" PRIu16 ".%" PRIu32,
                          generation.run, generation.epoch, generation.sequence);
    if (generation.session)
        snprintf(text + length, GENERATION_TEXT_SIZE - (size_t)length, ".%" PRIu16,
                 generation.session);
    return text;
}

bool generation_parse(const char *text, struct generation *generation)
{
    int length = 0;
    generation->session = 0;
    return sscanf(text, "%" SCNu64 ".%" SCNu16 ".%" SCNu32 "%n.%" SCNu16 "%n", &generation->run,
                  &generation->epoch, &generation->sequence, &length, &generation->session,
                  &length) >= 3 &&
           text[length] == '\0';
}
