/*
 * ftbench's subcommands. Each is one file with one of these functions, and a row in main.c. It
 * calls options_parse, measures, and adds tables to the report, which main prints.
 */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include "bench/options.h"
#include "bench/progress.h"
#include "bench/report.h"
#include "bench/samples.h"
#include "common/problem.h"

#include <sysexits.h>

/* Returns 0, or else EX_USAGE or EX_UNAVAILABLE and a sentence. `argv` begins with the name. */
typedef int bench_command_f(char **argv, struct report *report, struct problem *problem);

bench_command_f bench_checkpoint;
bench_command_f bench_recovery;
bench_command_f bench_overhead;
bench_command_f bench_gpu;
bench_command_f bench_solver;
bench_command_f bench_targets;
bench_command_f bench_plan;
bench_command_f bench_plan_check;
bench_command_f bench_codec;
bench_command_f bench_tree;
bench_command_f bench_diagnosis;
bench_command_f bench_faults;
bench_command_f bench_topology;
bench_command_f bench_decision;
bench_command_f bench_status;

#endif
