#include "libftckpt/intercept/hdf5_calls.h"

#include "libftckpt/hdf5/library.h"
#include "libftckpt/hdf5/serial.h"
#include "libftckpt/intercept/redirect.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REDIRECT(name, replacement)                                                                \
    {                                                                                              \
        name, (void (*)(void))(replacement)                                                        \
    }

/* Only for reading a mode that is there. */
#define MODE_OF(flags)                                                                             \
    ({                                                                                             \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t given =                                                                             \
            (flags)&O_CREAT || ((flags)&O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;        \
        va_end(rest);                                                                              \
        given;                                                                                     \
    })

static int open_guarded(const char *name, int flags, ...)
{
    if (!hdf5_serial_admit(name, flags)) {
        errno = EIO;
        return -1;
    }
    int fd = open(name, flags, MODE_OF(flags));
    hdf5_serial_note_open(fd, name, flags, false);
    return fd;
}

/* What _FORTIFY_SOURCE makes of an open without a mode. */
static int open_fortified(const char *name, int flags)
{
    return open_guarded(name, flags, 0);
}

static FILE *fopen_guarded(const char *name, const char *mode)
{
    int flags = O_RDWR | (*mode == 'w' ? O_TRUNC : 0);
    if (!strchr(mode, '+'))
        return fopen(name, mode);
    if (!hdf5_serial_admit(name, flags)) {
        errno = EIO;
        return NULL;
    }
    FILE *stream = fopen(name, mode);
    if (stream)
        hdf5_serial_note_open(fileno(stream), name, flags, true);
    return stream;
}

static ssize_t pwrite_guarded(int fd, const void *data, size_t size, off_t offset)
{
    if (offset >= 0)
        hdf5_serial_note_write(fd, offset, data, size);
    return pwrite(fd, data, size, offset);
}

static ssize_t write_guarded(int fd, const void *data, size_t size)
{
    hdf5_serial_note_write(fd, -1, data, size);
    return write(fd, data, size);
}

static int ftruncate_guarded(int fd, off_t size)
{
    if (size >= 0)
        hdf5_serial_note_truncation(fd, size);
    return ftruncate(fd, size);
}

static int close_guarded(int fd)
{
    hdf5_serial_note_close(fd);
    return close(fd);
}

static int fclose_guarded(FILE *stream)
{
    int fd = fileno(stream), result = hdf5_serial_may_guard(fd) ? fflush(stream) : 0;
    hdf5_serial_note_close(fd);
    return fclose(stream) ?: result;
}

static const struct redirect FILE_CALLS[] = {
    REDIRECT("open", open_guarded),           REDIRECT("open64", open_guarded),
    REDIRECT("__open_2", open_fortified),     REDIRECT("__open64_2", open_fortified),
    REDIRECT("fopen", fopen_guarded),         REDIRECT("fopen64", fopen_guarded),
    REDIRECT("pwrite", pwrite_guarded),       REDIRECT("pwrite64", pwrite_guarded),
    REDIRECT("ftruncate", ftruncate_guarded), REDIRECT("ftruncate64", ftruncate_guarded),
    REDIRECT("write", write_guarded),         REDIRECT("close", close_guarded),
    REDIRECT("fclose", fclose_guarded),
};

static void *malloc_noted(size_t size)
{
    hdf5_library_note_thread();
    return malloc(size);
}

static void *calloc_noted(size_t count, size_t size)
{
    hdf5_library_note_thread();
    return calloc(count, size);
}

static void *memset_noted(void *bytes, int value, size_t size)
{
    hdf5_library_note_thread();
    return memset(bytes, value, size);
}

/* Nearly every function of HDF5 calls one of these, also if it touches only its caches. */
static const struct redirect MEMORY_CALLS[] = {
    REDIRECT("malloc", malloc_noted),
    REDIRECT("calloc", calloc_noted),
    REDIRECT("memset", memset_noted),
};

static void take_over(const struct loaded_object *object)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    hdf5_library_add(object->name);
    pthread_mutex_lock(&lock);
    redirect_calls_of(object, FILE_CALLS, sizeof FILE_CALLS / sizeof *FILE_CALLS);
    if (*object->name)
        redirect_calls_of(object, MEMORY_CALLS, sizeof MEMORY_CALLS / sizeof *MEMORY_CALLS);
    pthread_mutex_unlock(&lock);
}

static int (*real_open)(const char *, int, ...), (*real_open64)(const char *, int, ...);

/* HDF5 never asks for O_CLOEXEC, and most others do. */
static int open_for(const void *caller, int (*real)(const char *, int, ...), const char *name,
                    int flags, mode_t mode)
{
    struct loaded_object object;
    if (flags & O_CLOEXEC || !redirect_find_object(HDF5_SYMBOL, caller, 0, &object))
        return real(name, flags, mode);
    take_over(&object);
    hdf5_library_note_thread();
    return open_guarded(name, flags, mode);
}

static int open_watched(const char *name, int flags, ...)
{
    return open_for(__builtin_return_address(0), real_open, name, flags, MODE_OF(flags));
}

static int open64_watched(const char *name, int flags, ...)
{
    return open_for(__builtin_return_address(0), real_open64, name, flags, MODE_OF(flags));
}

void hdf5_calls_install(void)
{
    struct loaded_object object;
    for (int i = 0; redirect_find_object(HDF5_SYMBOL, NULL, i, &object); i++)
        take_over(&object);
    if (real_open)
        return;
    redirect_definition(&(struct redirect)REDIRECT("open", open_watched), &real_open);
    redirect_definition(&(struct redirect)REDIRECT("open64", open64_watched), &real_open64);
}
