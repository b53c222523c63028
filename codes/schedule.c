#include "codes/schedule.h"

#include "codes/xor.h"

#include <stdlib.h>

/* Long runs suit the prefetcher, and that counts for more than staying within the L2 cache. */
enum {
    CACHE_BYTES = 1024 * 1024, /* what a slice of the whole stripe may fill */
    MIN_SLICE_BYTES = 16 * 1024,
};

struct step {
    struct equation equation;
    bool read_again; /* a later step takes the result as a source */
};

struct schedule {
    const struct code *code; /* borrowed */
    size_t slice_bytes;
    uint8_t *temporary[CODE_MAX_COLUMNS]; /* a slice of each cell of the column, or NULL */
    int count;
    struct step steps[];
};

static size_t choose_slice_bytes(const struct code *code)
{
    size_t cells = (size_t)code->columns * (size_t)code->rows;
    size_t bytes = MIN_SLICE_BYTES;
    while (2 * bytes * cells <= CACHE_BYTES)
        bytes *= 2;
    return bytes;
}

static void mark_results_read_again(struct schedule *schedule)
{
    bool read[CODE_MAX_COLUMNS][CODE_MAX_COLUMNS] = {0};
    for (int i = schedule->count - 1; i >= 0; i--) {
        struct step *step = &schedule->steps[i];
        const struct cell *cells = step->equation.cells;
        int sources = step->equation.count - 1;
        step->read_again = read[cells[sources].column][cells[sources].row];
        for (int source = 0; source < sources; source++)
            read[cells[source].column][cells[source].row] = true;
    }
}

struct schedule *schedule_create(const struct code *code, const struct equation *steps, int count,
                                 const bool *temporary)
{
    struct schedule *schedule = calloc(1, sizeof *schedule + (size_t)count * sizeof(struct step));
    if (!schedule)
        return NULL;
    schedule->code = code;
    schedule->slice_bytes = choose_slice_bytes(code);
    schedule->count = count;
    for (int i = 0; i < count; i++)
        schedule->steps[i].equation = steps[i];
    mark_results_read_again(schedule);

    for (int column = 0; temporary && column < code->columns; column++) {
        if (!temporary[column])
            continue;
        schedule->temporary[column] =
            aligned_alloc(CODE_ALIGNMENT, (size_t)code->rows * schedule->slice_bytes);
        if (!schedule->temporary[column]) {
            schedule_destroy(schedule);
            return NULL;
        }
    }
    return schedule;
}

void schedule_destroy(struct schedule *schedule)
{
    for (int column = 0; schedule && column < CODE_MAX_COLUMNS; column++)
        free(schedule->temporary[column]);
    free(schedule);
}

/* The same `bytes` at `offset` in every cell of a stripe. */
struct slice {
    const struct code_column *columns;
    size_t cell_bytes;
    size_t offset;
    size_t bytes;
};

static uint8_t *locate(const struct schedule *schedule, const struct slice *slice, struct cell cell)
{
    if (schedule->temporary[cell.column])
        return schedule->temporary[cell.column] + cell.row * schedule->slice_bytes;
    const struct code_column *column = &slice->columns[cell.column];
    int parity_row = cell.row - schedule->code->data_cells[cell.column];
    if (parity_row < 0)
        return column->data + cell.row * slice->cell_bytes + slice->offset;
    return column->parity + (size_t)parity_row * slice->cell_bytes + slice->offset;
}

static void run_step(const struct schedule *schedule, const struct step *step,
                     const struct slice *slice)
{
    void *buffers[CODE_MAX_COLUMNS];
    for (int i = 0; i < step->equation.count; i++)
        buffers[i] = locate(schedule, slice, step->equation.cells[i]);
    if (step->read_again)
        xor_cached(buffers, step->equation.count - 1, slice->bytes);
    else
        xor_streamed(buffers, step->equation.count - 1, slice->bytes);
}

void schedule_run(struct schedule *schedule, const struct code_column *columns, size_t cell_bytes)
{
    struct slice slice = {.columns = columns, .cell_bytes = cell_bytes};
    for (; slice.offset < cell_bytes; slice.offset += slice.bytes) {
        size_t left = cell_bytes - slice.offset;
        slice.bytes = left < schedule->slice_bytes ? left : schedule->slice_bytes;
        for (int i = 0; i < schedule->count; i++)
            run_step(schedule, &schedule->steps[i], &slice);
    }
    xor_publish();
}
