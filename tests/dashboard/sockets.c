/* The server shares its process with threads, which may take any descriptor that it closes. */
#include "sidecar/dashboard/server.h"
#include "tests/support/process.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <glib.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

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

Test(sockets, a_visitors_socket_is_closed_only_after_its_last_use)
{
    struct problem problem;
    struct event_base *base = event_base_new();
    struct server *server = server_open(base, NULL, NULL, &(struct route){0}, NULL, &problem);
    cr_assert(server, "%s", problem.text);
    g_autofree char *link = server_link(server, false);
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)g_ascii_strtoll(strrchr(link, ':') + 1, NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int visitor = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(connect(visitor, (struct sockaddr *)&address, sizeof address) == 0);
    cr_assert(dprintf(visitor, "GET /metrics HTTP/1.0\r\n\r\n") > 0);

    await_condition(has_closed_a_socket(base));
    cr_assert_eq(uses_after_close, 0);
    server_close(server);
    event_base_free(base);
}
