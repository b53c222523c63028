#include "libftckpt/store/stripe.h"

static void plan_encoding(struct stripe *stripe, const struct holdings *holdings)
{
    const struct layout *layout = stripe->layout;
    for (int column = 0; column < layout->columns; column++) {
        int member = layout_member(layout, stripe->index, column);
        stripe->reads[PART_DATA][column] = layout->cells[PART_DATA][column] > 0;
        stripe->writes[PART_PARITY][column] =
            layout->cells[PART_PARITY][column] > 0 && holdings->missing[PART_PARITY][member];
        /* A holder of parity computes, so that this parity need not travel. */
        if (stripe->owner < 0 && stripe->writes[PART_PARITY][column])
            stripe->owner = column;
    }
}

static int plan_repair(struct stripe *stripe, const struct holdings *holdings)
{
    const struct layout *layout = stripe->layout;
    bool erased[CODE_MAX_COLUMNS];
    if (!layout_erasures(layout, holdings, stripe->index, erased))
        return 0;
    stripe->repair = code_repair_create(layout->code, erased);
    if (!stripe->repair)
        return -1;
    for (int column = 0; column < layout->columns; column++) {
        int member = layout_member(layout, stripe->index, column);
        bool read = !erased[column] && code_repair_reads(stripe->repair, column);
        for (int part = 0; part < PART_COUNT; part++)
            stripe->reads[part][column] = read && layout->cells[part][column] > 0;
        stripe->writes[PART_DATA][column] =
            layout->cells[PART_DATA][column] > 0 && holdings->missing[PART_DATA][member];
        /* Survivors share the work, so that the new rank's link carries its data only once. */
        if (read)
            stripe->owner = column;
    }
    return 0;
}

int stripe_plan(struct stripe *stripe, const struct layout *layout, int index,
                const struct holdings *holdings, enum part goal)
{
    *stripe = (struct stripe){.layout = layout, .index = index, .owner = -1};
    if (goal == PART_DATA)
        return plan_repair(stripe, holdings);
    plan_encoding(stripe, holdings);
    return 0;
}

void stripe_release(struct stripe *stripe)
{
    code_repair_destroy(stripe->repair);
    stripe->repair = NULL;
}

size_t stripe_buffer_bytes(const struct layout *layout)
{
    size_t cells = 0;
    for (int column = 0; column < layout->columns; column++)
        cells += (size_t)(layout->cells[PART_DATA][column] + layout->cells[PART_PARITY][column]);
    return cells * layout->group.cell_bytes;
}

void stripe_columns(const struct layout *layout, uint8_t *buffer, struct code_column *columns)
{
    for (int column = 0; column < layout->columns; column++) {
        for (int part = 0; part < PART_COUNT; part++) {
            *column_part(&columns[column], part) = buffer;
            buffer += (size_t)layout->cells[part][column] * layout->group.cell_bytes;
        }
    }
}
