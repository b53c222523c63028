/* Memory errors, as the kernel's EDAC drivers count them. */
#include "sidecar/modules/sensors/sensor.h"

#include <inttypes.h>
#include <string.h>

static const struct kind {
    const char *infix, *class, *word;
    enum severity severity;
} kinds[] = {
    {"ce", "hw.memory.corrected", "corrected", SEVERITY_CORRECTED},
    {"ue", "hw.memory.uncorrected", "uncorrected", SEVERITY_FATAL},
};

/* One kind of error on one controller. */
struct tally {
    struct survey *survey;
    const struct kind *kind;
    const char *controller;
    bool readable;
};

static uint64_t growth_of(struct tally *tally, const char *directory, const char *file)
{
    int64_t value;
    if (!survey_number(tally->survey, directory, file, &value) || value < 0)
        return 0;
    tally->readable = true;
    return survey_growth(tally->survey, survey_format(tally->survey, "%s/%s", directory, file),
                         (uint64_t)value);
}

static void report(struct tally *tally, uint64_t errors, const char *label, const char *slot)
{
    const char *name = basename(tally->controller);
    const char *where = survey_format(tally->survey, "%s%s%s", name, *slot ? " " : "", slot);
    struct symptom symptom =
        finding(tally->kind->class, tally->kind->severity, *label ? label : where,
                "%" PRIu64 " %s memory errors on %s", errors, tally->kind->word, where);
    symptom_set(symptom.place, "memory controller %s", where + strlen("mc"));
    survey_events(tally->survey, symptom, errors);
}

/* False if the kernel is too old to count by module. */
static bool read_modules(struct tally *tally)
{
    struct survey *survey = tally->survey;
    const char *file = survey_format(survey, "dimm_%s_count", tally->kind->infix);
    char **modules = survey_find(survey, tally->controller, "{dimm,rank}[0-9]*");
    for (char **module = modules; *module; module++) {
        uint64_t errors = growth_of(tally, *module, file);
        if (errors == 0)
            continue;
        const char *slot = survey_text(survey, *module, "dimm_location");
        report(tally, errors, survey_text(survey, *module, "dimm_label"),
               *slot ? slot : basename(*module));
    }
    return *modules && *survey_text(survey, *modules, file);
}

static void read_row(struct tally *tally, const char *row)
{
    struct survey *survey = tally->survey;
    uint64_t placed = 0,
             total = growth_of(tally, row, survey_format(survey, "%s_count", tally->kind->infix));
    g_autoptr(GString) labels = g_string_new(NULL);
    for (char **path = survey_find(survey, row, "ch*_dimm_label"); *path; path++) {
        const char *file = basename(*path), *label = survey_text(survey, row, file);
        const char *channel = survey_format(survey, "%.*s", (int)strcspn(file, "_"), file);
        uint64_t errors = growth_of(
            tally, row, survey_format(survey, "%s_%s_count", channel, tally->kind->infix));
        placed += errors;
        report(tally, errors, label, survey_format(survey, "%s %s", basename(row), channel));
        if (*label)
            g_string_append_printf(labels, "%s%s", labels->len ? " or " : "", label);
    }
    report(tally, total - MIN(total, placed), labels->str, basename(row));
}

static void read_controller(struct tally *tally)
{
    struct survey *survey = tally->survey;
    if (!read_modules(tally))
        for (char **row = survey_find(survey, tally->controller, "csrow[0-9]*"); *row; row++)
            read_row(tally, *row);
    /* The total is a last resort: read a moment apart from the modules, it would count twice. */
    const char *unplaced = tally->readable ? "%s_noinfo_count" : "%s_count";
    report(tally,
           growth_of(tally, tally->controller, survey_format(survey, unplaced, tally->kind->infix)),
           "", "");
}

int edac_read(struct survey *survey, struct problem *problem)
{
    bool readable = false;
    for (char **path = survey_find(survey, NULL, "sys/devices/system/edac/mc/mc[0-9]*"); *path;
         path++) {
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
            struct tally tally = {survey, &kinds[i], *path, false};
            read_controller(&tally);
            readable |= tally.readable;
        }
    }
    return readable ? 0 : problem_set(problem, "no EDAC driver counts memory errors");
}
