#include "tests/scenarios/chaos/holds.h"

#include "common/crash.h"
#include "tests/scenarios/chaos/subject.h"

#include <fcntl.h>
#include <unistd.h>

static const double GATHERING_SECONDS = 0.1;

static void add_points(GPtrArray *points, const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(format_text(BUILD_DIR "/%s", path), 0, NULL);
    cr_assert_not_null(file, "%s has not been built", path);
    const char *at = g_mapped_file_get_contents(file), *end = at + g_mapped_file_get_length(file);
    while ((at = memmem(at, (size_t)(end - at), CRASH_TAG, strlen(CRASH_TAG)))) {
        at += strlen(CRASH_TAG);
        if (*at && !g_ptr_array_find(points, g_intern_string(at), NULL))
            g_ptr_array_add(points, (char *)g_intern_string(at));
    }
}

GPtrArray *points_in_file(const char *path)
{
    GPtrArray *points = g_ptr_array_new();
    add_points(points, path);
    return points;
}

GPtrArray *points_of(const char *stages)
{
    g_autoptr(GPtrArray) all = points_in_file("tests/scenarios/chaos/.libs/libpointed.so");
    add_points(all, "tests/scenarios/chaos/bin/ftrun");
    GPtrArray *points = g_ptr_array_new();
    g_auto(GStrv) names = g_strsplit(stages, " ", 0);
    for (char **stage = names; *stage; stage++) {
        guint before = points->len;
        bool exchanges = strstr("checkpoint rebuild regroup", *stage) != NULL;
        for (guint i = 0; i < all->len; i++) {
            const char *point = all->pdata[i];
            if (exchanges && g_str_has_prefix(point, "exchange."))
                point = format_text("%s.%s", *stage, point);
            if (g_str_has_prefix(point, format_text("%s.", *stage)))
                g_ptr_array_add(points, (char *)point);
        }
        cr_assert_gt(points->len, before, "the stage %s has no crash point", *stage);
    }
    return points;
}

static const char *candidate(int rank, int index)
{
    if (rank == SUPERVISOR)
        return (const char *[]){"ftrun", "ftckptd", NULL}[index];
    if (rank == EVERY_RANK)
        return index < subject.ranks ? format_text("%d", index) : NULL;
    return index == 0 ? format_text("%d", rank) : NULL;
}

void hold_at(const char *point, int rank)
{
    for (int i = 0; candidate(rank, i); i++)
        close(creat(scratch_path("hold-%s-%s", point, candidate(rank, i)), 0600));
}

static int count_held(const char *point, int rank, const char **who)
{
    int count = 0;
    for (int i = 0; candidate(rank, i); i++) {
        if (access(scratch_path("held-%s-%s", point, candidate(rank, i)), F_OK) == 0) {
            *who = candidate(rank, i);
            count++;
        }
    }
    return count;
}

const char *hold_await(const char *point, int rank, bool may_miss)
{
    const char *who = NULL;
    for (double deadline = clock_now() + TEST_DEADLINE; !count_held(point, rank, &who);) {
        if (may_miss && subject_is_healthy())
            return NULL;
        subject_pause(deadline, point);
    }
    for (double until = clock_now() + GATHERING_SECONDS;
         rank == EVERY_RANK && count_held(point, rank, &who) < subject.ranks &&
         clock_now() < until;)
        clock_sleep(0.002);
    return who;
}

void hold_release(const char *point, int rank)
{
    for (int i = 0; candidate(rank, i); i++) {
        unlink(scratch_path("hold-%s-%s", point, candidate(rank, i)));
        unlink(scratch_path("held-%s-%s", point, candidate(rank, i)));
    }
}
