#include "common/generation.h"

#include <inttypes.h>
#include <stdio.h>

int generation_compare(struct generation a, struct generation b)
{
    if (a.run != b.run)
        return a.run < b.run ? -1 : 1;
    if (a.epoch != b.epoch)
        return a.epoch < b.epoch ? -1 : 1;
    return (a.sequence > b.sequence) - (a.sequence < b.sequence);
}

char *generation_format(struct generation generation, char text[GENERATION_TEXT_SIZE])
{
    snprintf(text, GENERATION_TEXT_SIZE, "%" PRIu64 ".%" PRIu32 ".%" PRIu32, generation.run,
             generation.epoch, generation.sequence);
    return text;
}

bool generation_parse(const char *text, struct generation *generation)
{
    int length = 0;
    return sscanf(text, "%" SCNu64 ".%" SCNu32 ".%" SCNu32 "%n", &generation->run,
                  &generation->epoch, &generation->sequence, &length) == 3 &&
           text[length] == '\0';
}
