#include "tests/scenarios/chaos/harm.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <unistd.h>

const char *harm_store_path(struct resident rank)
{
    return format_text("/proc/%d/root%s/j/rank-%d", rank.pid, subject.store, rank.rank);
}

int harm_host_of(struct resident resident)
{
    g_autofree char *number = census_read(resident.pid, "root/var/tmp/host");
    return subject.hosts ? atoi(number) : 0;
}

bool harm_signal(struct resident victim, int number)
{
    return victim.pid > 0 && kill(victim.pid, number) == 0;
}

bool harm_wipe(struct resident rank)
{
    bool exists = access(harm_store_path(rank), F_OK) == 0;
    remove_tree(harm_store_path(rank));
    return exists;
}

bool harm_lose(struct resident rank)
{
    if (!harm_signal(rank, SIGSTOP))
        return false;
    harm_wipe(rank);
    return harm_signal(rank, SIGKILL);
}

bool harm_flip(struct resident rank, const char *pattern, GRand *random)
{
    glob_t files = {0};
    bool flipped = false;
    double share = g_rand_double(random);
    glob(format_text("%s/%s", harm_store_path(rank), pattern), 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        int fd = open(files.gl_pathv[i], O_RDWR | O_CLOEXEC);
        if (fd < 0)
            continue;
        off_t at = (off_t)(share * (double)lseek(fd, 0, SEEK_END));
        uint8_t byte;
        flipped |= pread(fd, &byte, 1, at) == 1 && pwrite(fd, &(uint8_t){byte ^ 4}, 1, at) == 1;
        close(fd);
    }
    globfree(&files);
    return flipped;
}

GArray *harm_stop_ranks(void)
{
    GArray *census = census_take();
    census_each (resident, census)
        if (resident->rank != NO_RANK)
            harm_signal(*resident, SIGSTOP);
    return census;
}

void harm_all_ranks(bool with_stores)
{
    g_autoptr(GArray) census = harm_stop_ranks();
    subject_mark();
    census_each (resident, census)
        if (with_stores && resident->rank >= 0)
            harm_wipe(*resident);
    census_each (resident, census)
        if (resident->rank != NO_RANK)
            harm_signal(*resident, SIGKILL);
}

void harm_ftrun(void)
{
    subject_assert(harm_signal(census_find_name("ftrun"), SIGKILL), "ftrun has ended");
    subject_await_end();
}
