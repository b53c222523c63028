#include "libftckpt/base/sidecar.h"

#include "common/clock.h"
#include "libftckpt/base/error.h"
#include "libftckpt/base/sampling.h"
#include "libftckpt/base/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const double RELAUNCH_PATIENCE = 60;

static struct status_page unwatched_page;
struct status_page *sidecar_page = &unwatched_page;
static int notes = -1;
static bool claimed;
/* ftckpt_expect may come before or after the call that begins the long step, so it outlasts one. */
static _Atomic double expected_next;

static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text ? text : "";
}

static struct generation generation_in(const char *name)
{
    struct generation generation;
    return generation_parse(variable(name), &generation) ? generation : (struct generation){0};
}

static int connect_sidecar(const char *page_path, struct problem *problem)
{
    int fd = open(page_path, O_RDWR | O_CLOEXEC);
    struct status_page *page = MAP_FAILED;
    if (fd >= 0) {
        page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
    if (page != MAP_FAILED && page->version != STATUS_VERSION)
        return fail(problem, FTCKPT_ERR_SETTING,
                    "ftrun and libftckpt come from different releases of ftckpt");
    /* Also for reading, so that a sidecar that has died cannot raise SIGPIPE. */
    if (page == MAP_FAILED || (notes = open(variable(STATUS_ENV_NOTES), O_RDWR | O_CLOEXEC)) < 0)
        return fail(problem, FTCKPT_ERR_SETTING, "cannot reach the sidecar at %s: %s", page_path,
                    strerror(errno));
    sidecar_page = page;
    return FTCKPT_OK;
}

int sidecar_attach(struct launch_info *launch, struct problem *problem)
{
    *launch = (struct launch_info){
        .min_run = strtoull(variable(LAUNCH_ENV_MIN_RUN), NULL, 10),
        .commit = generation_in(LAUNCH_ENV_COMMIT),
        .avoid = generation_in(LAUNCH_ENV_AVOID),
        .faults = (int)strtol(variable(LAUNCH_ENV_FAULTS), NULL, 10),
        .seconds = strtod(variable(LAUNCH_ENV_SECONDS), NULL),
        .parity_ranks = (int)strtol(variable(LAUNCH_ENV_PARITY_RANKS), NULL, 10),
        .domain = *variable(LAUNCH_ENV_DOMAIN) ? variable(LAUNCH_ENV_DOMAIN) : NULL,
    };
    const char *page_path = variable(STATUS_ENV_PAGE);
    return *page_path && !sidecar_is_present() ? connect_sidecar(page_path, problem) : FTCKPT_OK;
}

void sidecar_claim(void)
{
    if (claimed)
        return;
    claimed = sidecar_is_present();
    sidecar_page->exiting = false; /* a script may have run another program before this one */
    sidecar_page->pid = getpid();
    if (claimed)
        sampling_offer(&sidecar_page->sample);
    sidecar_send((struct status_note){.kind = NOTE_CLAIMED});
}

bool sidecar_is_present(void)
{
    return notes >= 0;
}

static void note_thread_level(void)
{
    int level;
    sidecar_page->one_caller = !PMPI_Query_thread(&level) && level <= MPI_THREAD_FUNNELED;
}

void sidecar_enter(enum status_phase phase)
{
    if (!claimed && sidecar_is_present())
        sidecar_claim();
    if (phase == PHASE_RECOVERING)
        note_thread_level();
    if (phase == PHASE_REPAIRING || phase == PHASE_FINISHED)
        sidecar_page->expected = expected_next = 0;
    sidecar_page->phase = phase;
    work_note_phase(phase);
    sidecar_beat();
}

void sidecar_beat(void)
{
    sidecar_page->beats++;
}

void sidecar_expect(double seconds)
{
    sidecar_page->expected = expected_next = seconds;
    sidecar_beat();
}

void sidecar_end_step(void)
{
    work_end_step(sidecar_page->expected == 0);
    if (sidecar_page->expected > 0) {
        sidecar_page->expected = expected_next;
        expected_next = 0;
    }
}

void sidecar_send(struct status_note note)
{
    note.rank = sidecar_page->rank;
    while (sidecar_is_present() && write(notes, &note, sizeof note) < 0 && errno == EINTR)
        continue;
}

void sidecar_say(enum status_note_kind kind, int code, const char *format, ...)
{
    struct status_note note = {.kind = kind, .code = code, .step = sidecar_page->step};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.text.text, sizeof note.text.text, format, arguments);
    va_end(arguments);
    if (sidecar_is_present())
        sidecar_send(note);
    else
        sidecar_print(note.text.text);
}

void sidecar_print(const char *text)
{
    struct problem line;
    problem_describe(&line, "%s", text);
    for (char *c = line.text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    fprintf(stderr, "ftckpt: %s\n", line.text);
}

void sidecar_await_relaunch(void)
{
    double deadline = clock_now() + RELAUNCH_PATIENCE;
    while (sidecar_is_present() && clock_now() < deadline)
        clock_sleep(0.1);
}
