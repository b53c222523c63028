#include "libftckpt/core/digests.h"

#include "common/status.h"
#include "libftckpt/store/checksum.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void digests_append(const struct image *image, int rank, int64_t step)
{
    const char *directory = getenv(LAUNCH_ENV_DIGESTS);
    if (!directory)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", directory, rank);
    FILE *file = fopen(path, "ae");
    if (!file)
        return; /* ftrun reports the file as missing */
    for (size_t i = 0; i < image->count; i++) {
        struct image_region region = image_region(image, i);
        fprintf(file, "%" PRId64 " %016" PRIx64 " %s%c", step,
                checksum_record(region.bytes, region.data, region.bytes), region.name, '\0');
    }
    fclose(file);
}
