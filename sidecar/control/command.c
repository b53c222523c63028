#include "sidecar/control/command.h"

#include "diag/text.h"

#include <stdio.h>

int command_parse(struct invocation *invocation, const GOptionEntry *entries, int least, int most)
{
    const struct command *command = invocation->command;
    const GOptionEntry common[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &invocation->json, "Print JSON", NULL},
        {0},
    };
    g_autofree char *name = g_strconcat("ftctl ", command->name, NULL);
    g_autofree char *examples = g_strconcat("Examples:\n", command->examples, NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_set_prgname(name);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, examples);
    if (entries)
        g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_main_entries(context, common, NULL);

    g_autoptr(GError) error = NULL;
    int count = (int)g_strv_length(invocation->argv);
    if (!g_option_context_parse(context, &count, &invocation->argv, &error))
        return problem_set(&invocation->problem, "%s; see %s --help", error->message, name);
    int skipped = count > 1 && g_str_equal(invocation->argv[1], "--") ? 2 : 1;
    invocation->argv += skipped;
    invocation->count = count - skipped;
    if (invocation->count < least)
        return problem_set(&invocation->problem, "usage: %s %s", name, command->operands);
    if (invocation->count > most)
        return problem_set(&invocation->problem, "\"%s\" is not expected; see %s --help",
                           invocation->argv[most], name);
    return 0;
}

void print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(16));
    putchar('\n');
    json_decref(json);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    puts(text_make_printable(line));
}
