/* A search tree, saved and loaded by one function. */
#include <ftckpt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    STEPS = 100
};

struct node {
    uint64_t key;
    struct node *child[2];
};

static void clear(void *link)
{
    struct node *node = *(struct node **)link;
    if (node == NULL)
        return;
    clear(&node->child[0]);
    clear(&node->child[1]);
    free(node);
    *(struct node **)link = NULL;
}

static int transfer(ftckpt_stream *stream, void *arg)
{
    struct node **link = arg;
    char present = (char)(*link != NULL);
    if (ftckpt_stream_io(stream, &present, sizeof present) < 0)
        return -1;
    if (ftckpt_stream_loading(stream)) {
        clear(link);
        if (present && (*link = calloc(1, sizeof **link)) == NULL)
            return -1;
    }
    if (*link == NULL)
        return 0;
    ftckpt_stream_io(stream, &(*link)->key, sizeof(*link)->key);
    if (transfer(stream, &(*link)->child[0]) < 0)
        return -1;
    return transfer(stream, &(*link)->child[1]);
}

static void insert(struct node **link, uint64_t key)
{
    while (*link != NULL)
        link = &(*link)->child[key > (*link)->key];
    if ((*link = calloc(1, sizeof **link)) == NULL)
        abort();
    (*link)->key = key;
}

/* Depends on every key and on the tree's shape. */
static uint64_t digest(const struct node *node)
{
    return node ? node->key + 31 * digest(node->child[0]) + 37 * digest(node->child[1]) : 1;
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    int rank;
    MPI_Comm_rank(comm, &rank);
    static struct node *root;
    ftckpt_defer(clear, &root);
    ftckpt_protect_stream("tree", transfer, transfer, &root);
    int64_t step = 0;
    if (ftckpt_restore(&step) == FTCKPT_OK && rank == 0)
        printf("resuming at step %" PRId64 "\n", step);

    uint64_t total = 0;
    for (; step < STEPS && ftckpt_step(step) == FTCKPT_OK; step++) {
        uint64_t own = digest(root);
        MPI_Allreduce(&own, &total, 1, MPI_UINT64_T, MPI_SUM, comm);
        insert(&root, (total + (uint64_t)rank) * 0x9e3779b97f4a7c15);
    }
    if (step == STEPS && rank == 0)
        printf("result: digest %016" PRIx64 "\n", total);
    return 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    MPI_Finalize();
    return status != 0;
}
