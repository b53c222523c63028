/* The signatures, rules, policy and probe scripts that come with ftckpt. */
#ifndef DIAG_SHIPPED_H
#define DIAG_SHIPPED_H

/* The path of one of them, for g_free(), in the build tree or under whatever prefix we run from. */
char *shipped_path(const char *name);

#endif
