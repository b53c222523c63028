#include "libftckpt/core/abort.h"

#include "libftckpt/core/manager.h"

void abort_announce(int status)
{
    manager_send((struct status_note){.kind = NOTE_ABORTED, .code = status});
}
