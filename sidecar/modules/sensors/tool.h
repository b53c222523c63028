/* The output of the programs that some sensors rely on, live or recorded. */
#ifndef SIDECAR_MODULES_SENSORS_TOOL_H
#define SIDECAR_MODULES_SENSORS_TOOL_H

#include "sidecar/modules/sensors/survey.h"

typedef int (*tool_judge_f)(struct survey *survey, const char *text, struct problem *problem);

/*
 * What the command prints, whatever its exit status, for g_free(). It is looked for on PATH and in
 * the sbin directories. If it takes more than `seconds` or prints without end, it is killed.
 */
char *tool_run(const char *const *command, double seconds, struct problem *problem);

/* Judges what the command prints. */
int tool_judge(struct survey *survey, const char *const *command, tool_judge_f judge,
               struct problem *problem);

/* Judges the files below the survey's root that match. Fails if none of them could be judged. */
int tool_replay(struct survey *survey, const char *pattern, tool_judge_f judge,
                struct problem *problem);

#endif
