/* Finds, in one pass over a line, the few patterns that can possibly match it. */
#ifndef DIAG_KEYWORDS_H
#define DIAG_KEYWORDS_H

#include <stddef.h>
#include <stdint.h>

enum {
    KEYWORDS_PATTERN_LIMIT = 4096
};

/* One bit for each pattern. */
struct pattern_set {
    uint64_t words[KEYWORDS_PATTERN_LIMIT / 64];
};

struct keywords;

struct keywords *keywords_new(void);
void keywords_free(struct keywords *keywords);

/* `pattern` is a valid regular expression. */
void keywords_add(struct keywords *keywords, const char *pattern, unsigned number);

struct pattern_set keywords_find(const struct keywords *keywords, const char *text, size_t length);

#endif
