/* What comes with ftckpt: its signatures, rules, policy and probe scripts, and its programs. */
#ifndef SIDECAR_UTIL_SHIPPED_H
#define SIDECAR_UTIL_SHIPPED_H

/* A data file's path, for g_free(), in the build tree or under whatever prefix we run from. */
char *shipped_path(const char *name);

/* The path of another of our programs, in the directory of this one. For g_free(). */
char *sibling_program(const char *name);

#endif
