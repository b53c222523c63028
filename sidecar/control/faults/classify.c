#include "diag/catalogue.h"
#include "sidecar/control/command.h"
#include "sidecar/control/faults/saved_log.h"
#include "sidecar/util/diag_files.h"

struct classifier {
    const struct catalogue *catalogue;
    bool json;
};

static void classify_line(const char *line, long number, void *context)
{
    const struct classifier *classifier = context;
    struct symptom symptom;
    bool raised = catalogue_classify(classifier->catalogue, NULL, line, &symptom);
    if (classifier->json) {
        json_t *json = raised ? symptom_to_json(&symptom)
                              : json_pack("{ss ss}", "class", "benign", "severity", "info");
        json_object_del(json, "time");
        json_object_set_new(json, "line", json_integer(number));
        print_json(json);
    } else if (raised) {
        printf("%s\t%s\t%s\n", symptom.class, severity_name(symptom.severity),
               symptom.component[0] ? symptom.component : "-");
    } else {
        fputs("benign\tinfo\t-\n", stdout);
    }
}

static int run(struct invocation *invocation)
{
    g_autofree char *signatures = NULL;
    const GOptionEntry entries[] = {
        {"signatures", 0, 0, G_OPTION_ARG_FILENAME, &signatures,
         "A site's signatures, tried before the shipped ones", "FILE"},
        {0},
    };
    if (command_parse(invocation, entries, 0, 1) < 0)
        return EX_USAGE;
    struct catalogue *catalogue = catalogue_load(signatures, &invocation->problem);
    if (!catalogue)
        return EX_USAGE;
    struct classifier classifier = {catalogue, invocation->json};
    int status = saved_log_read(invocation->count ? invocation->argv[0] : "-", classify_line,
                                &classifier, &invocation->problem);
    catalogue_free(catalogue);
    return status < 0 ? EX_USAGE : 0;
}

const struct command command_classify = {
    "classify", "[FILE]", "Print the class, severity and component of each line of a kernel log",
    "  dmesg | ftctl classify | sort | uniq -c\n"
    "  ftctl classify --signatures site.signatures /var/log/kern.log\n",
    run};
