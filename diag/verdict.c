#include "diag/verdict.h"

#include "common/hostlist.h"
#include "diag/text.h"

#include <stdlib.h>

enum harm verdict_harm(const json_t *verdict)
{
    enum harm harm = HARM_NONE;
    harm_parse(json_text(verdict, "harm"), &harm);
    return harm;
}

static GPtrArray *texts_of(const json_t *array)
{
    GPtrArray *texts = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            g_ptr_array_add(texts, (char *)json_string_value(json_array_get(array, i)));
    return texts;
}

static char *join(const json_t *array, const char *separator)
{
    g_autoptr(GPtrArray) texts = texts_of(array);
    g_ptr_array_add(texts, NULL);
    return g_strjoinv(separator, (char **)texts->pdata);
}

static int by_host(const void *a, const void *b)
{
    return hostlist_compare(*(char *const *)a, *(char *const *)b);
}

char *fold_names(const json_t *names)
{
    g_autoptr(GPtrArray) texts = texts_of(names);
    g_ptr_array_sort(texts, by_host);
    char *folded = hostlist_fold((const char *const *)texts->pdata, texts->len);
    char *result = text_make_printable(g_strdup(folded ? folded : ""));
    free(folded);
    return result;
}

static void append_unless_empty(GString *line, const char *before, const char *text)
{
    if (*text)
        g_string_append(g_string_append(line, before), text);
}

char *verdict_summary(const json_t *verdict)
{
    g_autofree char *nodes = fold_names(json_object_get(verdict, "nodes"));
    GString *line = g_string_new(json_text(verdict, "cause"));
    append_unless_empty(line, " ", json_text(verdict, "component"));
    append_unless_empty(line, " at ", json_text(verdict, "place"));
    append_unless_empty(line, " on ", nodes);
    g_string_append_printf(line, " (%s, %s)", json_text(verdict, "class"),
                           json_text(verdict, "severity"));
    return text_make_printable(g_string_free(line, FALSE));
}

static G_GNUC_PRINTF(2, 3) void print_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stream, "%s\n", text_make_printable(line));
}

static void print_evidence(FILE *stream, const json_t *evidence, bool with_node)
{
    g_autofree char *chain = join(json_object_get(evidence, "chain"), " -> ");
    g_autoptr(GString) line = g_string_new(*chain ? chain : json_text(evidence, "class"));
    append_unless_empty(line, ": ", json_text(evidence, "component"));
    append_unless_empty(line, " on ", with_node ? json_text(evidence, "node") : "");
    json_int_t count = json_whole(evidence, "count");
    if (count > 1)
        g_string_append_printf(line, ", %lld times", (long long)count);
    print_line(stream, "  %s", line->str);
    if (*json_text(evidence, "evidence"))
        print_line(stream, "      %s", json_text(evidence, "evidence"));
}

static void print_grounds(FILE *stream, const json_t *verdict)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(verdict, "evidence"), index, item)
        print_evidence(stream, item, json_array_size(json_object_get(verdict, "nodes")) > 1);
    json_int_t omitted = json_whole(verdict, "omitted");
    if (omitted)
        print_line(stream, "  and %lld more symptoms", (long long)omitted);
    json_array_foreach (json_object_get(verdict, "probes"), index, item)
        print_line(stream, "  %s: %s", json_text(item, "probe"), json_text(item, "outcome"));

    g_autofree char *alternatives = join(json_object_get(verdict, "alternatives"), ", ");
    if (*alternatives)
        print_line(stream, "  Equally small: %s", alternatives);
    if (json_is_false(json_object_get(verdict, "exact")))
        print_line(stream, "  The search was cut short, so fewer causes may explain it all");
    if (!json_flag(verdict, "trusted"))
        print_line(stream, "  Nothing shows that the kernel wrote this, so it drains no node");
}

static void print_outcome(FILE *stream, const json_t *verdict)
{
    if (verdict_harm(verdict) != HARM_NONE)
        print_line(stream, "  Harm: %s", json_text(verdict, "harm"));
    const char *grade;
    const json_t *nodes;
    json_object_foreach (json_object_get(verdict, "influence"), grade, nodes)
        print_line(stream, "  Influence, %s: %s", grade, json_string_value(nodes) ?: "");
    const json_t *slowdown = json_object_get(verdict, "slowdown");
    if (slowdown)
        print_line(stream, "  Slowdown: %.0f%%", json_number_value(slowdown));
    if (*json_text(verdict, "action"))
        print_line(stream, "  Decision: %s (%s), %.0f ms after the last symptom",
                   json_text(verdict, "action"), json_text(verdict, "policy"),
                   1e3 * json_number(verdict, "seconds"));
    if (*json_text(verdict, "advice"))
        print_line(stream, "  Advice: %s", json_text(verdict, "advice"));
}

void verdict_print(FILE *stream, const json_t *verdict)
{
    g_autofree char *summary = verdict_summary(verdict);
    fprintf(stream, "%s\n", summary);
    print_grounds(stream, verdict);
    print_outcome(stream, verdict);
}
