/* Work on files that the library, the daemons and the commands all need. */
#ifndef COMMON_FILES_H
#define COMMON_FILES_H

/* With all that is in it, following no link. Succeeds if it was not there; else -1 and errno. */
int remove_tree(const char *path);

#endif
