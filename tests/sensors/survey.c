#include "tests/sensors/recording.h"

Test(survey, counters_survive_resets_wraps_and_misreadings)
{
    static const uint64_t steps[][2] = {
        {500, 0}, /* history */
        {503, 3},
        {0, 0},
        {504, 1}, /* misread once */
        {2, 2},
        {3, 1}, /* reset */
        {UINT32_MAX - 1, UINT32_MAX - 4},
        {5, 7}, /* wrapped */
    };
    struct survey *survey = live_survey();
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        cr_assert_eq(survey_growth(survey, "counter", steps[i][0]), steps[i][1], "step %zu", i);
}

Test(survey, a_trickle_is_no_burst)
{
    struct survey *survey = live_survey();
    for (int minute = 0; minute < 20; minute++) {
        survey_begin(survey, minute * 61.0);
        cr_assert_eq(survey_burst(survey, "errors", 4, 10, 60), 0);
    }
    cr_assert_eq(survey_burst(survey, "errors", 6, 10, 60), 10);
    cr_assert_eq(survey_burst(survey, "errors", 6, 10, 60), 0);
}

/* One letter a pass: "." is well, "d" degraded, "f" fatal. Returns what was reported in each. */
static const char *reports(const char *readings)
{
    struct survey *survey = live_survey();
    char *reported = (char *)format_text("%s", readings);
    for (char *at = reported; *at; at++) {
        survey_begin(survey, 0);
        struct symptom symptom =
            symptom_make("x", *at == 'f' ? SEVERITY_FATAL : SEVERITY_DEGRADED, "");
        survey_state(survey, "state", *at == '.' ? NO_FINDING : symptom, 3);
        if (survey->symptoms->len == 0)
            *at = '.';
    }
    return reported;
}

Test(survey, a_state_is_confirmed_and_reported_once)
{
    cr_assert_str_eq(reports(".f.ff.dddddd"), "........d...");
    cr_assert_str_eq(reports("ddd.dd..d...ddd"), "..d...........d");
    cr_assert_str_eq(reports("dddfdfffffddd"), "..d....f.....");
    cr_assert_str_eq(reports("ddfd"), "...d");
}

Test(survey, sensors_are_chosen_by_name)
{
    struct problem problem;
    cr_assert_eq(sensor_is_chosen(NULL, "edac", NULL), 1);
    cr_assert_eq(sensor_is_chosen("Kernel, EDAC", "edac", NULL), 1);
    cr_assert_eq(sensor_is_chosen("none", "edac", NULL), 0);
    cr_assert_eq(sensor_is_chosen("edac,smrat", "edac", &problem), -1);
    assert_contains(problem.text, "\"smrat\" is not one of all, none, kernel, edac");
}

Test(survey, an_absent_sensor_is_neither_well_nor_faulty)
{
    for (const struct sensor *sensor = sensor_table; sensor->name; sensor++)
        assert_contains(pass(live_survey(), sensor->read), "absent: ");
}
