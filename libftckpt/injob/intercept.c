#include "libftckpt/injob/intercept.h"

#include "libftckpt/core/abort.h"
#include "libftckpt/injob/redirect.h"
#include "libftckpt/injob/ulfm.h"

#include <stdarg.h>
#include <stdint.h>

int intercept_muted;

static void (*fault_callback)(const char *call);
static MPI_Errhandler our_handler = MPI_ERRHANDLER_NULL;
static int wanted_handler_key = MPI_KEYVAL_INVALID;
/* A split does not copy attributes, so its result gets the handler that was set last. */
static MPI_Errhandler last_wanted = MPI_ERRHANDLER_NULL;

static int note_abort(MPI_Comm comm, int status)
{
    abort_announce(status);
    return PMPI_Abort(comm, status);
}

void intercept_abort(void)
{
    static const struct redirect redirect = REDIRECT(Abort, note_abort);
    redirect_calls(&redirect, 1);
}

static MPI_Errhandler wanted_handler(MPI_Comm comm)
{
    void *handle;
    int found = 0;
    PMPI_Comm_get_attr(comm, wanted_handler_key, &handle, &found);
    return found ? PMPI_Errhandler_f2c((MPI_Fint)(intptr_t)handle) : last_wanted;
}

/* The parameters are MPI's. NOLINTNEXTLINE(readability-non-const-parameter) */
static void handle_error(MPI_Comm *comm, int *error, ...)
{
    if (intercept_muted)
        return;
    if (ulfm_is_fault(*error)) {
        va_list more; /* Open MPI adds the name of the call */
        va_start(more, error);
        const char *call = va_arg(more, const char *);
        va_end(more);
        fault_callback(call ? call : "");
        return;
    }
    PMPI_Comm_set_errhandler(*comm, wanted_handler(*comm));
    PMPI_Comm_call_errhandler(*comm, *error);
    PMPI_Comm_set_errhandler(*comm, our_handler);
}

void intercept_guard(MPI_Comm comm)
{
    /* Never freed: the application may free its own reference at any time. */
    MPI_Errhandler current;
    PMPI_Comm_get_errhandler(comm, &current);
    if (current == our_handler)
        return;
    last_wanted = current;
    PMPI_Comm_set_attr(comm, wanted_handler_key, (void *)(intptr_t)PMPI_Errhandler_c2f(current));
    PMPI_Comm_set_errhandler(comm, our_handler);
}

static int keep_handler(MPI_Comm comm, MPI_Errhandler handler)
{
    MPI_Errhandler before;
    int result = PMPI_Comm_get_errhandler(comm, &before);
    if (result != MPI_SUCCESS)
        return result;
    result = PMPI_Comm_set_errhandler(comm, handler);
    if (before == our_handler)
        intercept_guard(comm);
    PMPI_Errhandler_free(&before);
    return result;
}

static int tracked(int result, const MPI_Request *request)
{
    if (result == MPI_SUCCESS)
        ulfm_track(*request);
    return result;
}

#define UNWRAP(...) __VA_ARGS__
#define DEFINE_TRACKER(name, parameters, arguments)                                                \
    static int track_##name(UNWRAP parameters, MPI_Request *request)                               \
    {                                                                                              \
        return tracked(PMPI_##name(UNWRAP arguments, request), request);                           \
    }
#define LIST_TRACKER(name, parameters, arguments) REDIRECT(name, track_##name),

/* The arguments only pass through, so letters name them. */
/* clang-format off */
#define IN const void *a, int b, MPI_Datatype c
#define IN_V const void *a, const int *b, const int *bb, MPI_Datatype c
#define OUT void *d, int e, MPI_Datatype f
#define OUT_V void *d, const int *e, const int *ee, MPI_Datatype f
#define FOLD const void *a, OUT, MPI_Op o
#define WRITING_CALLS(X)                                                                           \
    X(Irecv, (OUT, int r, int t, MPI_Comm m), (d, e, f, r, t, m))                                  \
    X(Recv_init, (OUT, int r, int t, MPI_Comm m), (d, e, f, r, t, m))                              \
    X(Imrecv, (OUT, MPI_Message *m), (d, e, f, m))                                                 \
    X(Ibcast, (OUT, int r, MPI_Comm m), (d, e, f, r, m))                                           \
    X(Ireduce, (FOLD, int r, MPI_Comm m), (a, d, e, f, o, r, m))                                   \
    X(Iallreduce, (FOLD, MPI_Comm m), (a, d, e, f, o, m))                                          \
    X(Iscan, (FOLD, MPI_Comm m), (a, d, e, f, o, m))                                               \
    X(Iexscan, (FOLD, MPI_Comm m), (a, d, e, f, o, m))                                             \
    X(Ireduce_scatter_block, (FOLD, MPI_Comm m), (a, d, e, f, o, m))                               \
    X(Ireduce_scatter, (const void *a, void *d, const int *e, MPI_Datatype f, MPI_Op o,            \
                        MPI_Comm m), (a, d, e, f, o, m))                                           \
    X(Igather, (IN, OUT, int r, MPI_Comm m), (a, b, c, d, e, f, r, m))                             \
    X(Igatherv, (IN, OUT_V, int r, MPI_Comm m), (a, b, c, d, e, ee, f, r, m))                      \
    X(Iscatter, (IN, OUT, int r, MPI_Comm m), (a, b, c, d, e, f, r, m))                            \
    X(Iscatterv, (IN_V, OUT, int r, MPI_Comm m), (a, b, bb, c, d, e, f, r, m))                     \
    X(Iallgather, (IN, OUT, MPI_Comm m), (a, b, c, d, e, f, m))                                    \
    X(Iallgatherv, (IN, OUT_V, MPI_Comm m), (a, b, c, d, e, ee, f, m))                             \
    X(Ialltoall, (IN, OUT, MPI_Comm m), (a, b, c, d, e, f, m))                                     \
    X(Ialltoallv, (IN_V, OUT_V, MPI_Comm m), (a, b, bb, c, d, e, ee, f, m))                        \
    X(Ialltoallw, (const void *a, const int *b, const int *bb, const MPI_Datatype *c, void *d,     \
                   const int *e, const int *ee, const MPI_Datatype *f, MPI_Comm m),                \
                  (a, b, bb, c, d, e, ee, f, m))
/* clang-format on */

WRITING_CALLS(DEFINE_TRACKER)

void intercept_faults(void (*on_fault)(const char *call))
{
    static const struct redirect redirects[] = {
        WRITING_CALLS(LIST_TRACKER) REDIRECT(Comm_set_errhandler, keep_handler),
        REDIRECT(Comm_split, ulfm_split),
    };
    fault_callback = on_fault;
    if (our_handler != MPI_ERRHANDLER_NULL)
        return;
    PMPI_Comm_create_errhandler(handle_error, &our_handler);
    PMPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &wanted_handler_key, NULL);
    redirect_calls(redirects, sizeof redirects / sizeof redirects[0]);
}
