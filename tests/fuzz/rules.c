/* Files of rules, signatures or policy. An input's first line, a comment, says which. */
#include "diag/catalogue.h"
#include "diag/diagnose.h"
#include "diag/explain.h"
#include "diag/keywords.h"
#include "diag/policy.h"
#include "sidecar/util/diag_files.h"
#include "tests/fuzz/harness.h"

#include <string.h>

enum {
    MOST_SYMPTOMS = 12,
    LONGEST_SUBJECT = 64 /* a pattern may take time that is exponential in this */
};

static void check_chains(const struct rules *rules, const struct rule *effect)
{
    g_autoptr(GPtrArray) roots = rules_roots(rules, effect);
    g_assert_cmpuint(roots->len, >, 0);
    g_autoptr(GPtrArray) chain = rules_chain(rules, roots->pdata[0], effect);
    g_assert_true(chain->len > 0 && chain->pdata[chain->len - 1] == effect);
}

static void use_rules(const struct rules *rules)
{
    g_autoptr(GPtrArray) symptoms = g_ptr_array_new();
    struct window *window = window_new();
    for (guint i = rules->all->len; i-- > 0 && symptoms->len < MOST_SYMPTOMS;) {
        struct rule *rule = rules->all->pdata[i];
        g_assert_true(rules_find(rules, rule->name) == rule);
        assert_printable(rule->name);
        check_chains(rules, rule);
        if (rule->causes->len == 0)
            continue;
        g_ptr_array_add(symptoms, rule);
        struct symptom symptom = symptom_make(rule->name, SEVERITY_FATAL, "part");
        for (int node = 0; node < 2; node++) {
            symptom_set(symptom.node, "n%d", node);
            window_add(window, rules, &symptom);
        }
    }
    g_ptr_array_unref(diagnose(rules, window, &(struct knowledge){0}));
    window_free(window);
    g_autoptr(GPtrArray) lines = explain(rules, symptoms, 10000, 16).lines;
    g_assert_cmpuint(lines->len, >, 0);
}

static bool read_rules(const char *path, struct problem *problem)
{
    struct rules *rules = rules_load(path, problem);
    if (rules)
        use_rules(rules);
    rules_free(rules);
    return rules;
}

static bool read_policy(const char *path, struct problem *problem)
{
    static struct rules *shipped;
    if (!shipped)
        shipped = rules_load(NULL, NULL);
    struct policy *policy = policy_load(path, shipped, problem);
    if (policy)
        g_assert_nonnull(
            action_name(policy_decide(policy, "app.crash", (double[FACTS]){1}).action));
    policy_free(policy);
    return policy;
}

static bool read_signatures(const char *path, const char *subject, struct problem *problem)
{
    struct catalogue *catalogue = catalogue_load(path, problem);
    struct symptom symptom;
    if (catalogue && catalogue_classify(catalogue, NULL, subject, &symptom))
        assert_printable(symptom.component);
    catalogue_free(catalogue);
    return catalogue;
}

/* The index of keywords may pass over a pattern only if that does not match. */
static void check_keywords(const char *pattern, const char *subject)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    if (!regex)
        return;
    struct keywords *keywords = keywords_new();
    keywords_add(keywords, pattern, 0);
    if (!keywords_find(keywords, subject, strlen(subject)).words[0])
        g_assert_false(g_regex_match(regex, subject, 0, NULL));
    keywords_free(keywords);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = file_holding(data, size);
    struct input input = {data, size};
    g_autofree char *first = take_line(&input), *second = take_line(&input);
    g_autofree char *subject = g_strndup(first + strcspn(first, " "), LONGEST_SUBJECT);
    struct problem problem = {""};
    bool accepted = true;
    if (g_str_has_prefix(first, "#pattern"))
        check_keywords(second, subject);
    else if (g_str_has_prefix(first, "#signatures"))
        accepted = read_signatures(path, subject, &problem);
    else if (g_str_has_prefix(first, "#policy"))
        accepted = read_policy(path, &problem);
    else
        accepted = read_rules(path, &problem);
    g_assert_true(accepted || g_str_has_prefix(problem.text, path));
    g_assert_null(strpbrk(problem.text, "\033\n"));
    return 0;
}
