/* A job that waits at a gate in mid-run while a test does something to it. */
#ifndef TESTS_DIAGNOSIS_SCENE_H
#define TESTS_DIAGNOSIS_SCENE_H

#include "tests/support/cluster.h"
#include "tests/support/scratch.h"

#include <jansson.h>

#define GATE 10
#define LINE_CORRECTED "EDAC MC0: 1 CE memory read error on DIMM_B2 (channel:1 slot:1 page:0x77)"
#define LINE_UNCORRECTED "EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x77)"

/* Each host's kernel log is the file HOST.log (here.log without a cluster), and no other sensor
 * runs. */
#define FTRUN "ftrun --events events --sensors kernel --kernel-log %%h.log"

/* On that many separate hosts, or with 0 on this one. Returns once the job is at the gate. */
struct process scene_start(int hosts, int workers, const char *options);

/* Opens the gate. The job must then finish with the result of a run without faults. */
void scene_finish(struct process *job);

/* Beside the job: on the head, or on this host. */
struct process scene_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

void kernel_says(const char *host, const char *line, int times);

/* The events that have all the members of `pattern`, an object in JSON with ' for ". */
json_t *find_events(const char *pattern);
json_t *await_event(const char *pattern);

#define count_events(pattern) json_array_size(find_events(pattern))

/* A member as JSON, or the text itself. */
const char *member_of(const json_t *object, const char *key);

#endif
