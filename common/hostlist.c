#include "common/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"
#define SEPARATORS "," BLANKS

enum {
    MAX_DIGITS = 18 /* so that a number fits 64 bits */
};

struct range {
    uint64_t first, last;
    int width; /* leading zeros in the first number fix it */
    int last_width;
};

struct walk {
    hostlist_visit_f visit;
    void *arg;
    struct problem *problem;
    char name[HOSTLIST_MAX_NAME + 1];
};

static const char *read_number(const char *at, uint64_t *number, int *width)
{
    at += strspn(at, BLANKS);
    size_t digits = strspn(at, DIGITS);
    if (digits == 0 || digits > MAX_DIGITS)
        return NULL;
    *number = strtoull(at, NULL, 10);
    *width = (int)digits;
    return at + digits + strspn(at + digits, BLANKS);
}

/* Returns the ',' or ']' after the range, or NULL. */
static const char *read_range(const char *at, struct range *range)
{
    at = read_number(at, &range->first, &range->width);
    if (!at)
        return NULL;
    range->last = range->first;
    range->last_width = range->width;
    if (*at == '-')
        at = read_number(at + 1, &range->last, &range->last_width);
    return at && (*at == ',' || *at == ']') ? at : NULL;
}

static size_t capped(uint64_t count)
{
    return count > HOSTLIST_MAX_NAMES ? HOSTLIST_MAX_NAMES + 1 : (size_t)count;
}

/* Moves `*at` from a '[' to its ']'. Returns what is wrong, or NULL. */
static const char *check_bracket(const char **at, size_t *count, size_t *width)
{
    *count = *width = 0;
    do {
        struct range range;
        const char *end = read_range(*at + 1, &range);
        if (!end)
            return strchr(*at, ']') ? "brackets hold numbers and ranges, as in [1-4,7]"
                                    : "a '[' is never closed";
        if (range.last < range.first)
            return "a range runs backwards";
        *count = capped(*count + (range.last - range.first + 1));
        size_t widest = (size_t)(range.width > range.last_width ? range.width : range.last_width);
        *width = widest > *width ? widest : *width;
        *at = end;
    } while (**at == ',');
    return NULL;
}

/* Moves `*at` past one entry. Returns what is wrong, or NULL. */
static const char *check_entry(const char **at, size_t *count)
{
    size_t length = 0;
    for (*count = 1; !strchr(SEPARATORS, **at); ++*at) {
        size_t choices = 1, width = 1;
        if (**at == ']')
            return "a ']' closes nothing";
        if (iscntrl((unsigned char)**at))
            return "a name holds a control character";
        if (strchr("\"'", **at))
            return "a name holds a quotation mark";
        const char *wrong = **at == '[' ? check_bracket(at, &choices, &width) : NULL;
        if (wrong)
            return wrong;
        *count = capped((uint64_t)*count * choices);
        length += width;
        if (length > HOSTLIST_MAX_NAME)
            return "a name is longer than 255 bytes";
    }
    return NULL;
}

static int check_text(const char *text, struct problem *problem)
{
    size_t total = 0;
    for (const char *at = text; *(at += strspn(at, SEPARATORS));) {
        const char *entry = at;
        size_t count;
        const char *wrong = check_entry(&at, &count);
        if (!wrong && (total += count) > HOSTLIST_MAX_NAMES)
            wrong = "it names more than 1048576 hosts";
        if (wrong) {
            int shown = 0;
            while (shown < 60 && isprint((unsigned char)entry[shown]))
                shown++;
            return problem_set(problem, "bad host list at \"%.*s\": %s", shown, entry, wrong);
        }
    }
    return 0;
}

/* Visits the names that the rest of a checked entry makes. Returns the entry's end, or NULL. */
static const char *walk_entry(struct walk *walk, const char *at, size_t length)
{
    size_t literal = strcspn(at, "[" SEPARATORS);
    memcpy(walk->name + length, at, literal);
    length += literal;
    at += literal;
    if (*at != '[') {
        walk->name[length] = '\0';
        return walk->visit(walk->name, walk->arg, walk->problem) == 0 ? at : NULL;
    }
    const char *rest = strchr(at, ']') + 1, *end = NULL;
    struct range range;
    while (*at != ']' && (at = read_range(at + 1, &range))) {
        for (uint64_t number = range.first; number <= range.last; number++) {
            int digits = snprintf(walk->name + length, sizeof walk->name - length, "%0*" PRIu64,
                                  range.width, number);
            if (!(end = walk_entry(walk, rest, length + (size_t)digits)))
                return NULL;
        }
    }
    return end;
}

int hostlist_each(const char *text, hostlist_visit_f visit, void *arg, struct problem *problem)
{
    if (check_text(text, problem) < 0)
        return -1;
    struct walk walk = {.visit = visit, .arg = arg, .problem = problem};
    for (const char *at = text; *(at += strspn(at, SEPARATORS));)
        if (!(at = walk_entry(&walk, at, 0)))
            return -1;
    return 0;
}

int hostlist_tally(size_t *named, struct problem *problem)
{
    if (++*named > HOSTLIST_MAX_NAMES)
        return problem_set(problem, "together the lists name more than %d hosts",
                           HOSTLIST_MAX_NAMES);
    return 0;
}

/* Filled in two passes: the first, without `names`, only measures. */
struct expansion {
    size_t count, bytes;
    char **names;
    char *text;
};

static int collect_name(const char *name, void *arg, struct problem *problem)
{
    (void)problem;
    struct expansion *all = arg;
    size_t size = strlen(name) + 1;
    if (all->names)
        all->names[all->count] = memcpy(all->text + all->bytes, name, size);
    all->count++;
    all->bytes += size;
    return 0;
}

char **hostlist_expand(const char *text, size_t *count, struct problem *problem)
{
    struct expansion all = {0};
    if (hostlist_each(text, collect_name, &all, problem) < 0)
        return NULL;
    char **names = calloc(1, (all.count + 1) * sizeof *names + all.bytes);
    if (!names) {
        problem_describe(problem, "no memory for a list of %zu hosts", all.count);
        return NULL;
    }
    all = (struct expansion){.names = names, .text = (char *)(names + all.count + 1)};
    hostlist_each(text, collect_name, &all, problem);
    if (count)
        *count = all.count;
    return names;
}

/* The length of what comes before the number that ends a name. */
static size_t prefix_length(const char *name)
{
    size_t length = strlen(name), prefix = length;
    while (prefix > 0 && length - prefix < MAX_DIGITS && isdigit((unsigned char)name[prefix - 1]))
        prefix--;
    return prefix;
}

static bool shares_bracket(const char *first, const char *name, size_t prefix)
{
    return first[prefix] && prefix_length(name) == prefix && name[prefix] &&
           strncmp(first, name, prefix) == 0;
}

static bool is_nth_after(const char *first, const char *digits, size_t n)
{
    char expected[MAX_DIGITS + 2];
    snprintf(expected, sizeof expected, "%0*llu", (int)strlen(first),
             strtoull(first, NULL, 10) + n);
    return strcmp(expected, digits) == 0;
}

static void print_bracket(FILE *out, const char *const *names, size_t count, size_t prefix)
{
    fprintf(out, "%.*s[", (int)prefix, names[0]);
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first + 1; next < count; next++)
            if (!is_nth_after(names[first] + prefix, names[next] + prefix, next - first))
                break;
        fputs(names[first] + prefix, out);
        if (next - first > 1)
            fprintf(out, "-%s", names[next - 1] + prefix);
        fputc(next < count ? ',' : ']', out);
    }
}

char *hostlist_fold(const char *const *names, size_t count)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    for (size_t first = 0, next; first < count; first = next) {
        size_t prefix = prefix_length(names[first]);
        for (next = first + 1; next < count; next++)
            if (!shares_bracket(names[first], names[next], prefix))
                break;
        if (first > 0)
            fputc(',', out);
        if (next - first > 1)
            print_bracket(out, names + first, next - first, prefix);
        else
            fputs(names[first], out);
    }
    if (fclose(out) != 0) {
        free(text);
        return NULL;
    }
    return text;
}

int hostlist_compare(const char *a, const char *b)
{
    return strverscmp(a, b);
}

char *hostlist_fold_numbers(const int *numbers, size_t count, char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first + 1; next < count; next++)
            if ((int64_t)numbers[next] - numbers[next - 1] > 1)
                break;
        char range[32];
        int length = snprintf(range, sizeof range, "%s%d", first ? "," : "", numbers[first]);
        if (numbers[next - 1] != numbers[first])
            length += snprintf(range + length, 16, "-%d", numbers[next - 1]);
        bool fits = used + (size_t)length + (next < count ? sizeof ",..." : 1) <= size;
        used += (size_t)snprintf(text + used, size - used, "%s",
                                 fits    ? range
                                 : first ? ",..."
                                         : "...");
        if (!fits)
            break;
    }
    return text;
}
