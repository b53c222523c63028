#include "diag/verdict.h"

#include <criterion/criterion.h>

#define DIAGNOSIS                                                                                  \
    "'scope':'fabric','class':'net.fabric.slow','severity':'degraded','component':'leaf2',"        \
    "'place':'','nodes':['n1','n2'],'ranks':[3],'time':10.5,'trusted':true,"
#define EVIDENCE                                                                                   \
    "'evidence':[{'class':'net.fabric.slow','severity':'degraded','node':'n1','time':10.0,"        \
    "'count':2,'trusted':true,'rank':3,'chain':['fabric.slow','net.fabric.slow']}],"

static const char undecided[] =
    "{'cause':'unexplained'," DIAGNOSIS "'shared':false," EVIDENCE "'harm':'none'}";
static const char decided[] =
    "{'cause':'fabric.slow'," DIAGNOSIS EVIDENCE
    "'exact':false,'advice':'Look.','alternatives':['other'],'confirmed':true,'omitted':4,"
    "'harm':'severe','probes':[{'probe':'probe.x','outcome':'failed','output':'no','seconds':0.5}],"
    "'influence':{'moderate':'n3','severe':'n[1-2]'},'slowdown':0.0,'offence':2,'times':1,"
    "'job':'j','action':'move','policy':'default.policy:9','seconds':0.25}";

static char *with_quotes(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static json_t *parse(const char *text)
{
    g_autofree char *quoted = with_quotes(text);
    return json_loads(quoted, JSON_DECODE_ANY, NULL);
}

Test(verdict, a_copy_encodes_to_the_very_text_that_was_decoded)
{
    const char *const texts[] = {undecided, decided};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        json_auto_t *given = parse(texts[i]);
        struct verdict *verdict = verdict_from_json(given);
        cr_assert(verdict, "%s", texts[i]);
        g_autoptr(Verdict) copy = verdict_copy(verdict);
        verdict_free(verdict);
        json_auto_t *json = verdict_to_json(copy);
        g_autofree char *text = json_dumps(json, JSON_COMPACT), *expected = with_quotes(texts[i]);
        cr_expect_str_eq(text, expected);
    }
}

Test(verdict, a_missing_member_is_refused)
{
    static const char *const keys[] = {"cause", "class", "scope",    "severity",
                                       "harm",  "nodes", "evidence", "trusted"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_auto_t *json = parse(decided);
        json_object_del(json, keys[i]);
        cr_expect(!verdict_from_json(json), "%s", keys[i]);
    }
}

Test(verdict, a_member_of_the_wrong_kind_is_refused_and_an_unknown_one_is_not)
{
    static const char *const cases[][2] = {
        {"harm", "'dire'"},   {"nodes", "[1]"},   {"nodes", "'n1'"},        {"ranks", "['0']"},
        {"evidence", "[{}]"}, {"probes", "[{}]"}, {"influence", "{'a':1}"}, {"times", "'1'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *json = parse(decided);
        json_object_set_new(json, cases[i][0], parse(cases[i][1]));
        cr_expect(!verdict_from_json(json), "%s", cases[i][0]);
    }
    json_auto_t *json = parse(decided);
    json_object_set_new(json, "later", json_true());
    g_autoptr(Verdict) verdict = verdict_from_json(json);
    cr_expect(verdict);
}
