/* Input past a limit must be refused before it has cost much. */
#ifndef TESTS_LIMITS_CAP_H
#define TESTS_LIMITS_CAP_H

/* Caps the memory and processor time of this test, and of each process that it starts. */
void cap_resources(void);

/* Runs the command, which must exit by itself with an error that holds `sentence`. */
void assert_refused(const char *command, const char *sentence);

#endif
