/* An exchange on a tree: what leaves a cluster is spread over all the links that lead up from it.
 */
#include "diag/topology/graph.h"

#include <math.h>

struct boundary {
    double members;       /* the job's nodes inside */
    double before, after; /* the speed of its uplinks */
};

static struct boundary *measure_clusters(const struct topology *topology, int height,
                                         const struct exchange *exchange)
{
    const int *cluster = topology->cluster[height];
    struct boundary *boundaries = g_new0(struct boundary, topology->vertices->len);
    for (int v = 0; v < vertex_count(topology); v++)
        boundaries[cluster[v]].members += exchange->in_job[v];
    for (int l = 0; l < link_count(topology); l++) {
        const struct link *link = link_at(topology, l);
        if (vertex_at(topology, link->upper)->height > height) {
            boundaries[cluster[link->lower]].before += link->speed;
            boundaries[cluster[link->lower]].after += link->speed * exchange->left[l];
        }
    }
    return boundaries;
}

void exchange_on_tree(const struct topology *topology, struct exchange *exchange)
{
    const int *network = topology->cluster[topology->height];
    g_autofree struct boundary *networks = measure_clusters(topology, topology->height, exchange);
    for (int height = 0; height < topology->height; height++) {
        g_autofree struct boundary *boundaries = measure_clusters(topology, height, exchange);
        for (int v = 0; v < vertex_count(topology); v++) {
            const struct boundary *boundary = &boundaries[topology->cluster[height][v]];
            double pairs = boundary->members * (networks[network[v]].members - boundary->members);
            if (!exchange->in_job[v] || pairs == 0)
                continue;
            exchange->before = fmax(exchange->before, pairs / boundary->before);
            exchange->after =
                fmax(exchange->after, boundary->after > 0 ? pairs / boundary->after : INFINITY);
            exchange->lost[v] = fmax(exchange->lost[v], 1 - boundary->after / boundary->before);
        }
    }
}
