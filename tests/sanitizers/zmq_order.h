/*
 * Included in every file of a ThreadSanitizer build. ZeroMQ hands a frame to its own threads
 * through a queue that the sanitizer cannot see, and one of them frees it.
 */
#if defined __SANITIZE_THREAD__ && !defined __cplusplus

#include <sanitizer/tsan_interface.h>
#include <zmq.h>

static inline void ordered_release(void *frame, void *release)
{
    __tsan_acquire(frame);
    ((zmq_free_fn *)release)(frame, NULL);
}

static inline int ordered_init_data(zmq_msg_t *message, void *frame, size_t size,
                                    zmq_free_fn *release)
{
    __tsan_release(frame);
    return zmq_msg_init_data(message, frame, size, ordered_release, (void *)release);
}

#define zmq_msg_init_data(message, frame, size, release, no_hint)                                  \
    ordered_init_data(message, frame, size, release)

#endif
