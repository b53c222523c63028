/* The public calls that name output files. */
#include "libftckpt/api/calls.h"
#include "libftckpt/output/rollback.h"
#include "libftckpt/output/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static struct problem *const problem = &session.problem;

/* Leaves `*file` NULL for a device such as /dev/null, which has no content to roll back. */
static int name_file(const char *call, const char *path, uint32_t flags, struct output_file **file)
{
    char absolute[PATH_MAX];
    struct stat status;
    *file = NULL;
    errno = EINVAL;
    if (!path || !*path)
        return fail(problem, FTCKPT_ERR_ARGUMENT, "%s needs the path of a file", call);
    if (stat(path, &status) < 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        if (fd < 0)
            return fail(problem, FTCKPT_ERR_ARGUMENT, "%s cannot create %.500s: %m", call, path);
        close(fd);
    } else if (S_ISCHR(status.st_mode)) {
        return FTCKPT_OK;
    } else if (!S_ISREG(status.st_mode)) {
        return fail(problem, FTCKPT_ERR_ARGUMENT, "%s needs a regular file, which %.500s is not",
                    call, path);
    }
    if (!realpath(path, absolute))
        return fail(problem, FTCKPT_ERR_ARGUMENT, "%s cannot find %.500s: %m", call, path);
    int code = output_name(&session, absolute, flags | (*path == '/' ? 0 : OUTPUT_RELATIVE), file,
                           problem);
    /* No other rank knows, and a program that ignored this would end with a damaged file. */
    if (code == FTCKPT_ERR_ORDER) {
        if (sidecar_is_present())
            sidecar_say(NOTE_MISUSED, 0, "%s", problem->text);
        errno = EBUSY;
    }
    return code;
}

FILE *ftckpt_fopen(const char *path)
{
    struct output_file *file;
    FILE *stream = NULL;
    if (call_admit_region(__func__)) {
        errno = EINVAL;
        return NULL;
    }
    int code = name_file(__func__, path, 0, &file);
    if (!code && !(stream = file ? output_stream_open(file) : fopen(path, "ae")))
        code = fail(problem, FTCKPT_ERR_ARGUMENT, "%s cannot open %.500s: %m", __func__, path);
    int error = errno;
    call_report_own(code);
    errno = error;
    return stream;
}

int ftckpt_protect_file(const char *path)
{
    struct output_file *file;
    char refusal[REGION_NAME_MAX];
    int code = call_admit_region(__func__);
    if (code)
        return code;
    snprintf(refusal, sizeof refusal, OUTPUT_REGION ":%s", path ? path : "");
    if ((code = name_file(__func__, path, OUTPUT_PROTECTED, &file)))
        return call_refuse_region(refusal, code);
    regions_remove(&session.regions, refusal);
    return FTCKPT_OK;
}
