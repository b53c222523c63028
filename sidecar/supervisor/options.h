/* ftrun's command line, laid over the environment and the configuration file. */
#ifndef SIDECAR_SUPERVISOR_OPTIONS_H
#define SIDECAR_SUPERVISOR_OPTIONS_H

#include "common/settings.h"
#include "sidecar/site/programs.h"
#include "sidecar/supervisor/hooks.h"

struct options {
    struct settings settings;
    struct mpirun_args mpirun_args;
    char **argv;                       /* all of it, not owned */
    char **command;                    /* the end of argv */
    const char *profile;               /* the file of --app; or NULL */
    const struct restart_hooks *hooks; /* NULL for none */

    char **expanded;   /* argv with the programs of a file, if it names one */
    GHashTable *texts; /* struct setting * -> its value as it was given */
    GStringChunk *strings;
};

/* Returns 0, -1, or 1 when it has printed the version. --help exits. */
int options_parse(struct options *options, char **argv, struct problem *problem);

/* As if it had been given last. */
int options_set(struct options *options, const char *name, const char *text,
                struct problem *problem);

/* A profile's script lies beside it. For g_free(). */
char *options_find_script(const struct options *options, const char *name);

void options_clear(struct options *options);

#endif
