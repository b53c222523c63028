/* What a job's server answers, and to whom. */
#include "sidecar/modules/dashboard/server.h"
#include "tests/diagnosis/scene.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <glib.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TOKEN "0123456789-sesame"
#define ORIGIN "dashboard: http://127.0.0.1:"
#define SAMPLE_LINE                                                                                \
    "^(# (HELP|TYPE) ftckpt_\\w+ .+|ftckpt_\\w+(\\{(\\w+=\"([^\"\\\\]|\\\\[\"\\\\n])*\",?)+\\})? " \
    "[-+.e0-9]+)$"

static int port;

static struct process start_serving(const char *options)
{
    struct process job = scene_start(0, 2, options);
    const char *said = read_text(job.err_path);
    assert_contains(said, ORIGIN);
    port = (int)g_ascii_strtoll(strstr(said, ORIGIN) + strlen(ORIGIN), NULL, 10);
    return job;
}

static int dial(int flags)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    struct timeval patience = {(time_t)TEST_DEADLINE, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    cr_assert(connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ||
              errno == EINPROGRESS);
    return fd;
}

static const char *ask(const char *request, const char *token)
{
    int fd = dial(0);
    const char *text = format_text("%s HTTP/1.0\r\nContent-Length: 0\r\n%s\r\n", request,
                                   token ? format_text("Authorization: Bearer %s\r\n", token) : "");
    cr_assert(send(fd, text, strlen(text), MSG_NOSIGNAL) > 0);
    g_autoptr(GString) answer = g_string_new(NULL);
    char bytes[4096];
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
        g_string_append_len(answer, bytes, size);
    close(fd);
    return format_text("%s", answer->str);
}

#define assert_answer(answer, status)                                                              \
    cr_assert(g_str_has_prefix(answer, "HTTP/1.0 " #status), "%.300s", answer)

static void write_token(const char *text, mode_t mode)
{
    cr_assert(chmod(scratch_write("token", text), mode) == 0);
}

static void expect_refusal(const char *options, const char *why)
{
    struct process job = process_run("ftrun -n 1 --store refused %s true", options);
    assert_status(job, 64);
    assert_contains(job.err, why);
}

Test(serving, only_the_token_opens_it_and_nothing_changes_it)
{
    write_token("\xef\xbb\xbf " TOKEN "\r\n\r\n", 0600);
    struct process job =
        start_serving("--dashboard-token-file token --interval 4steps --job 'a\"b\\<c>'");
    cr_expect(!strstr(read_text(job.err_path), TOKEN));
    static const char *const pages[] = {"/", "/picture.json", "/layout.json", "/metrics"};
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
        const char *get = format_text("GET %s", pages[i]), *refused = ask(get, NULL);
        assert_answer(refused, 401);
        cr_expect(!strstr(refused, "<c>"));
        assert_answer(ask(get, TOKEN "x"), 401);
        assert_answer(ask(get, ""), 401);
        assert_answer(ask(get, TOKEN), 200);
        assert_answer(ask(format_text("POST %s", pages[i]), TOKEN), 405);
    }
    assert_answer(ask("GET /metrics?token=" TOKEN, NULL), 401);
    assert_answer(ask("GET /../token", TOKEN), 404);
    cr_expect(g_str_has_suffix(ask("HEAD /metrics", TOKEN), "\r\n\r\n"));
    cr_expect(!strstr(ask(format_text("GET /metrics?%040000d", 0), TOKEN), "ftckpt_"));
    assert_contains(process_run("ftctl dashboard --json").out, "/#token=" TOKEN "\"");
    cr_expect(!strstr(ask("GET /picture.json", TOKEN), TOKEN));
    expect_refusal(format_text("--dashboard-listen %d", port), "Address already in use");

    await_event("{'event':'checkpoint', 'step':8}");
    const char *metrics = ask("GET /metrics", TOKEN);
    assert_contains(metrics, "Content-Type: text/plain; version=0.0.4");
    assert_contains(metrics, "\nftckpt_info{name=\"a\\\"b\\\\<c>\",");
    assert_contains(metrics, "\nftckpt_nodes{state=\"healthy\"} 1\n");
    assert_contains(metrics, "\nftckpt_last_checkpoint_step 8\n");
    g_auto(GStrv) lines = g_strsplit(strstr(metrics, "\r\n\r\n") + 4, "\n", -1);
    for (char **line = lines; line[1]; line++)
        cr_expect(g_regex_match_simple(SAMPLE_LINE, *line, 0, 0), "%s", *line);
    scene_finish(&job);
}

Test(serving, idle_visitors_do_not_cost_the_job_its_descriptors)
{
    enum {
        LIMIT = 128
    };
    struct process job = start_serving("--dashboard --interval 4steps");
    cr_assert(prlimit(job.pid, RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}, NULL) == 0);
    for (int i = 0; i < 2 * LIMIT; i++)
        dial(SOCK_NONBLOCK);
    assert_status(process_run("ftctl status"), 0);
    scene_finish(&job);
    cr_expect(!strstr(job.err, "open files"), "%s", job.err);
}

Test(serving, a_missing_token_file_is_made_private_and_kept)
{
    const char *command = "ftrun -n 1 --store store --dashboard-token-file token true";
    assert_status(process_run("%s", command), 0);
    const char *token = read_text(scratch_path("token"));
    struct stat status;
    cr_assert(stat(scratch_path("token"), &status) == 0);
    cr_expect((status.st_mode & 0777) == 0600);
    cr_expect(strlen(token) == 33);
    assert_status(process_run("%s", command), 0);
    cr_expect_str_eq(read_text(scratch_path("token")), token);
}

Test(serving, bad_settings_are_refused_before_the_job_starts)
{
    expect_refusal("--dashboard-listen http", "is not PORT or ADDRESS:PORT");
    expect_refusal("--dashboard-listen 127.0.0.1:65536", "is not PORT or ADDRESS:PORT");
    expect_refusal("--dashboard-token-file missing/token", "cannot make the token file");
    write_token(TOKEN, 0644);
    expect_refusal("--dashboard-token-file token", "open to other users");
    write_token("short\n", 0600);
    expect_refusal("--dashboard-token-file token", "one word of 16");
}

static int last_unwatched = -1, uses_after_close;

/* Stands between libevent and the kernel. */
__attribute__((visibility("default"))) int epoll_ctl(int epfd, int op, int fd,
                                                     struct epoll_event *event)
{
    int result = (int)syscall(SYS_epoll_ctl, epfd, op, fd, event);
    if (op == EPOLL_CTL_DEL)
        last_unwatched = fd;
    uses_after_close += result < 0 && errno == EBADF;
    return result;
}

static bool has_closed_a_socket(struct event_base *base)
{
    event_base_loop(base, EVLOOP_NONBLOCK);
    return last_unwatched >= 0 && fcntl(last_unwatched, F_GETFD) < 0;
}

/* The server shares its process with threads, which may take any descriptor that it closes. */
Test(serving, a_visitors_socket_is_closed_only_after_its_last_use)
{
    struct problem problem;
    struct event_base *base = event_base_new();
    struct server *server = server_open(base, NULL, NULL, &(struct route){0}, NULL, &problem);
    cr_assert(server, "%s", problem.text);
    g_autofree char *link = server_link(server, false);
    port = (int)g_ascii_strtoll(strrchr(link, ':') + 1, NULL, 10);
    cr_assert(dprintf(dial(0), "GET /metrics HTTP/1.0\r\n\r\n") > 0);

    await_condition(has_closed_a_socket(base));
    cr_assert_eq(uses_after_close, 0);
    server_close(server);
    event_base_free(base);
}
