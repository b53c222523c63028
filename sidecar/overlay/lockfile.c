#include "sidecar/overlay/lockfile.h"

#include "common/clock.h"
#include "sidecar/bus/local.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const double TAKE_OVER_SECONDS = 10;
static const time_t STALE_SECONDS = 60;

struct claim {
    const struct daemon *daemon;
    char *socket, *lock, *alias; /* the root has no alias */
    int lock_fd;
};

static char *lock_path(const char *directory, const char *name)
{
    return is_root_name(name) ? g_strconcat(directory, "/lock-" LOCAL_ROOT_SOCKET, NULL)
                              : g_strconcat(directory, "/lock-" LOCAL_NODE_PREFIX, name, NULL);
}

static pid_t holder_of(int fd)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_GETLK, &whole) == 0 && whole.l_type != F_UNLCK ? MAX(whole.l_pid, 0) : 0;
}

pid_t claim_holder(const char *directory, const char *name)
{
    g_autofree char *path = lock_path(directory, name);
    struct stat status;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return 0;
    pid_t holder = fstat(fd, &status) == 0 && status.st_uid == geteuid() ? holder_of(fd) : 0;
    close(fd);
    return holder;
}

static int take_lock(struct claim *claim, struct problem *problem)
{
    if (local_prepare_directory(claim->daemon->directory, problem) < 0)
        return -1;
    if (claim->lock_fd >= 0)
        close(claim->lock_fd);
    claim->lock_fd = open(claim->lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (claim->lock_fd < 0)
        return problem_set(problem, "cannot make %s: %s", claim->lock, strerror(errno));
    bool replaces = json_is_true(json_object_get(claim->daemon->boot, "restart"));
    for (double deadline = clock_now() + TAKE_OVER_SECONDS;; clock_sleep(0.002)) {
        struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
        if (fcntl(claim->lock_fd, F_SETLK, &whole) == 0)
            return 0;
        if (!replaces || clock_now() > deadline)
            return problem_set(problem, "another ftckptd holds %s", claim->lock);
        pid_t holder = holder_of(claim->lock_fd);
        if (holder)
            kill(holder, SIGKILL);
    }
}

static void free_claim(struct claim *claim)
{
    if (claim->lock_fd >= 0)
        close(claim->lock_fd);
    g_free(claim->socket);
    g_free(claim->lock);
    g_free(claim->alias);
    g_free(claim);
}

struct claim *claim_take(const struct daemon *daemon, struct problem *problem)
{
    const char *directory = daemon->directory;
    struct claim *claim = g_new(struct claim, 1);
    *claim = (struct claim){.daemon = daemon, .lock_fd = -1};
    if (is_root_name(daemon->name)) {
        claim->socket = g_strconcat(directory, "/" LOCAL_ROOT_SOCKET, NULL);
    } else {
        claim->socket = g_strconcat(directory, "/" LOCAL_NODE_PREFIX, daemon->name, NULL);
        claim->alias = g_strconcat(directory, "/" LOCAL_HOST_PREFIX, g_get_host_name(), NULL);
    }
    claim->lock = lock_path(directory, daemon->name);
    if (take_lock(claim, problem) == 0)
        return claim;
    free_claim(claim);
    return NULL;
}

static void remove_root_files(const char *directory)
{
    g_autofree char *socket = g_strconcat(directory, "/" LOCAL_ROOT_SOCKET, NULL);
    g_autofree char *lock = lock_path(directory, ROOT_NAME);
    unlink(socket);
    unlink(lock);
}

void claim_sweep(const char *base)
{
    g_autoptr(GDir) entries = g_dir_open(base, 0, NULL);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *directory = g_build_filename(base, entry, NULL);
        g_autofree char *socket = g_build_filename(directory, LOCAL_ROOT_SOCKET, NULL);
        struct stat status;
        /* A young socket may be bound and not yet listening. */
        if (lstat(socket, &status) < 0 || !S_ISSOCK(status.st_mode) || status.st_uid != geteuid() ||
            time(NULL) - status.st_mtime < STALE_SECONDS)
            continue;
        int fd = local_connect(socket);
        if (fd >= 0) {
            close(fd);
        } else if (errno == ECONNREFUSED) {
            remove_root_files(directory);
            rmdir(directory);
        }
    }
}

void claim_release(struct claim *claim)
{
    const char *directory = claim->daemon->directory;
    g_autofree char *base = g_path_get_dirname(directory);
    unlink(claim->socket);
    unlink(claim->lock);
    if (claim->alias)
        unlink(claim->alias);
    if (claim->daemon->orphaned)
        remove_root_files(directory);
    if (rmdir(directory) == 0 && g_str_has_prefix(base, "/tmp/ftckpt-"))
        rmdir(base);
    free_claim(claim);
}

static int let_others_pass(const char *directory)
{
    struct stat status;
    if (stat(directory, &status) < 0)
        return -1;
    return status.st_mode & S_IXOTH ? 0 : chmod(directory, status.st_mode | S_IXGRP | S_IXOTH);
}

int claim_listen(struct claim *claim, struct problem *problem)
{
    if (access(claim->lock, F_OK) < 0 && take_lock(claim, problem) < 0)
        return -1;
    bool open_to_all = daemon_takes_guests(claim->daemon);
    g_autofree char *base = g_path_get_dirname(claim->daemon->directory);
    if (open_to_all && (let_others_pass(base) < 0 || let_others_pass(claim->daemon->directory) < 0))
        return problem_set(problem, "cannot open %s to jobs: %s", base, strerror(errno));
    int fd = local_listen(claim->socket, open_to_all ? 0666 : 0600, problem);
    if (fd < 0 || !claim->alias)
        return fd;
    unlink(claim->alias);
    if (symlink(strrchr(claim->socket, '/') + 1, claim->alias) == 0 || errno == EEXIST)
        return fd;
    problem_describe(problem, "cannot make %s: %s", claim->alias, strerror(errno));
    close(fd);
    return -1;
}

bool claim_is_intact(const struct claim *claim)
{
    return access(claim->socket, F_OK) == 0;
}
