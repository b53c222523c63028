#include "tests/programs/saboteur.h"

#include <fcntl.h>
#include <glib.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

const struct status_page *saboteur_page(void)
{
    static const struct status_page *page;
    const char *path = getenv(STATUS_ENV_PAGE);
    if (!page)
        page = mmap(NULL, sizeof *page, PROT_READ, MAP_SHARED, path ? open(path, O_RDONLY) : -1, 0);
    if (page == MAP_FAILED)
        g_error("this option needs ftrun");
    return page;
}

static glob_t store_files(const char *names)
{
    glob_t files = {0};
    g_autofree char *pattern = g_strdup_printf("%s/%s/rank-%d/%s", getenv("FTCKPT_STORE"),
                                               getenv("FTCKPT_JOB"), saboteur_page()->rank, names);
    glob(pattern, 0, NULL, &files);
    return files;
}

void saboteur_lose_store(void)
{
    glob_t files = store_files("*");
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
}

static void die(void)
{
    kill(getpid(), SIGKILL);
}

static void lose(void)
{
    saboteur_lose_store();
    die();
}

static void freeze(void)
{
    kill(getpid(), SIGSTOP);
}

static void flip(void)
{
    glob_t files = store_files("*-*");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        int fd = open(files.gl_pathv[i], O_RDWR);
        off_t size = lseek(fd, 0, SEEK_END);
        off_t at = size > 0 ? g_random_int() % size : 0;
        uint8_t byte;
        if (pread(fd, &byte, 1, at) == 1 && pwrite(fd, &(uint8_t){byte ^ 4}, 1, at) < 0)
            perror("flip");
        close(fd);
    }
    globfree(&files);
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void fill(void)
{
    limit_files(8192);
}

static void drain(void)
{
    limit_files(RLIM_INFINITY);
}

static void *watch(void *unused)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } acts[] = {{"flip", flip},     {"kill", die},  {"lose", lose},
                {"freeze", freeze}, {"fill", fill}, {"drain", drain}};
    for (const struct status_page *page = saboteur_page();; g_usleep(3000)) {
        for (size_t i = 0; page->phase != PHASE_LAUNCHED && i < G_N_ELEMENTS(acts); i++) {
            char order[32];
            snprintf(order, sizeof order, "%s-%d", acts[i].name, page->rank);
            if (unlink(order) == 0)
                acts[i].run();
        }
    }
    return unused;
}

void saboteur_start(void)
{
    g_thread_unref(g_thread_new("saboteur", watch, NULL));
}
