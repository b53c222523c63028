#include "libftckpt/hdf5/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* An identifier has had 64 bits since 1.10. */
__attribute__((weak)) int H5get_libversion(unsigned *major, unsigned *minor, unsigned *release);
__attribute__((weak)) int H5is_library_threadsafe(void *answer);
__attribute__((weak)) ssize_t H5Fget_obj_count(int64_t file, unsigned types);
__attribute__((weak)) ssize_t H5Fget_obj_ids(int64_t file, unsigned types, size_t most,
                                             int64_t *ids);
__attribute__((weak)) ssize_t H5Fget_name(int64_t file, char *name, size_t size);
__attribute__((weak)) int H5Fflush(int64_t file, int scope);

enum {
    H5F_OBJ_ALL = 0x1f,
    /* A file stays open for as long as one of these is: itself, a dataset, a group, an attribute.
     */
    HOLDERS = 0x17,
    H5F_SCOPE_LOCAL = 0,
};

struct library {
    struct library *next;
    void *handle;
    __typeof__(H5get_libversion) *get_version;
    __typeof__(H5is_library_threadsafe) *is_threadsafe;
    __typeof__(H5Fget_obj_count) *count_ids;
    __typeof__(H5Fget_obj_ids) *get_ids;
    __typeof__(H5Fget_name) *get_name;
    __typeof__(H5Fflush) *flush;
    bool is_known, is_usable, has_lock;
};

static struct library *_Atomic libraries;

static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;
static atomic_int users;
static _Thread_local bool is_user;

/* Naming a function here also has a program that holds HDF5 itself export it. */
#define FIND(function) (*object ? (__typeof__(function) *)dlsym(handle, #function) : (function))

void hdf5_library_add(const char *object)
{
    void *handle = dlopen(*object ? object : NULL, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    for (const struct library *known = libraries; known; known = known->next)
        if (known->handle == handle)
            return;
    struct library *library = handle ? malloc(sizeof *library) : NULL;
    if (!library)
        return;
    *library = (struct library){libraries,
                                handle,
                                FIND(H5get_libversion),
                                FIND(H5is_library_threadsafe),
                                FIND(H5Fget_obj_count),
                                FIND(H5Fget_obj_ids),
                                FIND(H5Fget_name),
                                .flush = FIND(H5Fflush)};
    while (!__sync_bool_compare_and_swap((struct library **)&libraries, library->next, library))
        library->next = libraries;
}

void hdf5_library_note_thread(void)
{
    if (is_user)
        return;
    is_user = true;
    pthread_mutex_lock(&flushing);
    users++;
    pthread_mutex_unlock(&flushing);
}

bool hdf5_library_has_one_user(void)
{
    return users == is_user;
}

static enum flushing flush_file(const struct library *library, const char *name)
{
    ssize_t count = library->count_ids(H5F_OBJ_ALL, HOLDERS);
    int64_t *ids = count > 0 ? calloc((size_t)count, sizeof *ids) : NULL;
    count = ids ? library->get_ids(H5F_OBJ_ALL, HOLDERS, (size_t)count, ids) : 0;
    enum flushing result = FLUSH_UNKNOWN;
    char other[PATH_MAX];
    for (ssize_t i = 0; i < count && result == FLUSH_UNKNOWN; i++)
        if (library->get_name(ids[i], other, sizeof other) > 0 && strcmp(other, name) == 0)
            result = library->flush(ids[i], H5F_SCOPE_LOCAL) < 0 ? FLUSH_FAILED : FLUSH_DONE;
    free(ids);
    return result;
}

/* Neither question touches what another thread inside HDF5 may be changing. */
static void examine(struct library *library)
{
    unsigned major, minor, release, has_lock = 0;
    library->is_known = true;
    library->is_usable = library->get_version && library->is_threadsafe && library->count_ids &&
                         library->get_ids && library->get_name &&
                         library->get_version(&major, &minor, &release) >= 0 &&
                         (major > 1 || minor >= 10) && library->is_threadsafe(&has_lock) >= 0;
    library->has_lock = has_lock;
}

static enum flushing flush_if_safe(struct library *library, const char *name, bool is_agreed)
{
    if (!library->is_known)
        examine(library);
    if (!library->is_usable)
        return FLUSH_UNKNOWN;
    if (library->has_lock || is_agreed)
        return flush_file(library, name);
    pthread_mutex_lock(&flushing);
    enum flushing result = users == 1 ? flush_file(library, name) : FLUSH_UNSAFE;
    pthread_mutex_unlock(&flushing);
    return result;
}

enum flushing hdf5_library_flush(const char *name, bool is_agreed)
{
    enum flushing result = FLUSH_UNKNOWN;
    for (struct library *library = libraries; library; library = library->next) {
        hdf5_library_note_thread();
        enum flushing own = flush_if_safe(library, name, is_agreed);
        if (own == FLUSH_DONE || own == FLUSH_FAILED)
            return own;
        result = own == FLUSH_UNSAFE ? own : result;
    }
    return result;
}
