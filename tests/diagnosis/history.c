#include "sidecar/modules/diagnosis/history.h"
#include "tests/diagnosis/scene.h"

#include <glib.h>
#include <sqlite3.h>

#define DAY 86400.0

static struct problem problem;

static struct history *open_history(void)
{
    struct history *history = history_open(scratch_path("h"), true, &problem);
    cr_assert(history, "%s", problem.text);
    return history;
}

static void execute(const char *sql)
{
    sqlite3 *database;
    cr_assert(sqlite3_open(scratch_path("h"), &database) == SQLITE_OK);
    cr_assert(sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK, "%s",
              sqlite3_errmsg(database));
    sqlite3_close(database);
}

static void add(struct history *history, double days_ago, const char *class, const char *node,
                const char *harm)
{
    g_autoptr(Verdict) verdict = verdict_new("some.cause", class, "", "");
    g_ptr_array_add(verdict->nodes, g_strdup(node));
    cr_assert(harm_parse(harm, &verdict->harm));
    verdict->time = (double)time(NULL) - days_ago * DAY;
    verdict->job = g_strdup(node);
    verdict->action = g_strdup("note");
    verdict->offence = 1;
    cr_assert(history_add(history, verdict, &problem) > 0, "%s", problem.text);
}

static const char *ids(struct history *history, struct history_query query)
{
    json_auto_t *found = history_find(history, &query, &problem);
    cr_assert(found, "%s", problem.text);
    const char *text = "";
    for (size_t i = 0; i < json_array_size(found); i++)
        text = format_text("%s%s", text, member_of(json_array_get(found, i), "id"));
    return text;
}

#define expect_ids(expected, ...)                                                                  \
    cr_expect_str_eq(ids(history, (struct history_query){__VA_ARGS__}), expected)

Test(history, finds_by_time_node_class_and_job)
{
    const char *odd = "n'); DROP TABLE verdicts; --%";
    struct history *history = open_history();
    add(history, 3, "hw.memory.corrected", "n1", "none");
    add(history, 2, "hw.memory-x", odd, "none");
    add(history, 1, "hw.memory", "n1", "none");
    expect_ids("123", 0);
    expect_ids("23", .limit = 2);
    expect_ids("13", .class = "hw.memory");
    expect_ids("123", .class = "some");
    expect_ids("23", .class = "hw", .limit = 2);
    expect_ids("", .class = "hw.mem");
    expect_ids("2", .node = odd, .job = odd);
    expect_ids("13", .job = "n1", .class = "hw");
    expect_ids("3", .job = "n1", .class = "some", .limit = 1);
    expect_ids("", .job = odd, .class = "hw.memory");
    expect_ids("1", .node = "n1", .class = "hw.memory.corrected");
    expect_ids("3", .node = "n1", .after_id = 1);
    expect_ids("2", .since = (double)time(NULL) - 2.5 * DAY,
               .until = (double)time(NULL) - 1.5 * DAY);
    history_close(history);
}

Test(history, retention_is_bounded_by_age_and_by_count)
{
    struct history *history = open_history();
    add(history, HISTORY_DAYS + 1, "a", "n1", "faulty");
    add(history, 0, "a", "n2", "none");
    add(history, 0, "a", "n2", "none");
    expect_ids("23", 0);
    execute(format_text("UPDATE sqlite_sequence SET seq = %d", HISTORY_VERDICTS + 1));
    add(history, 0, "a", "n2", "none");
    expect_ids("31000002", .node = "n2");
    assert_contains(member_of(history_nodes(history, &problem), "n1"), "\"faulty\":true");
    history_close(history);
}

Test(history, offences_lapse_and_a_drain_by_hand_stays_one)
{
    struct history *history = open_history();
    add(history, OFFENCE_DAYS + 5, "a", "lapsed", "moderate");
    add(history, OFFENCE_DAYS + 5, "a", "again", "moderate");
    add(history, 2, "a", "again", "moderate");
    add(history, 1, "a", "again", "moderate");
    cr_assert(history_drain(history, "n1", "new cable", &problem) == 0);
    add(history, 0, "a", "n1", "faulty");
    json_t *nodes = history_nodes(history, &problem);
    cr_expect(!json_object_get(nodes, "lapsed"));
    assert_contains(member_of(nodes, "again"), "\"offences\":2");
    assert_contains(member_of(nodes, "n1"), "\"by_hand\":true,\"reason\":\"new cable\"");
    cr_assert(history_resume(history, "n1", &problem) == 0);
    cr_expect(!json_object_get(history_nodes(history, &problem), "n1"));
    history_close(history);
}

Test(history, format_1_stays_readable)
{
    execute(read_text(SOURCE_DIR "/tests/diagnosis/history-format-1.sql"));
    struct history *history = open_history();
    json_t *found =
        history_find(history, &(struct history_query){.node = "n2", .class = "hw"}, &problem);
    cr_expect_str_eq(member_of(json_array_get(found, 0), "component"), "DIMM_A1");
    assert_contains(member_of(history_nodes(history, &problem), "n2"), "\"faulty\":true");
    cr_expect_str_eq(member_of(history_confirmations(history, &problem), "memory.failed"), "1");
    add(history, 0, "a", "n1", "none");
    expect_ids("2", .node = "n1");
    history_close(history);
}

Test(history, a_newer_format_and_a_foreign_database_are_left_alone)
{
    history_close(open_history());
    execute("PRAGMA user_version = 2");
    cr_assert(!history_open(scratch_path("h"), true, &problem));
    assert_contains(problem.text, "has format 2");
    execute("PRAGMA application_id = 0");
    cr_assert(!history_open(scratch_path("h"), true, &problem));
    assert_contains(problem.text, "another program's database");
}
