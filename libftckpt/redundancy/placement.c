#include "libftckpt/redundancy/placement.h"

#include <stdlib.h>
#include <string.h>

enum {
    STRIDES_TRIED = 1024
};

/* Workers are first sorted into sets from different domains; each set then gives its groups. */
struct placer {
    const struct placement_request *request;
    struct protection *result;
    int workers;
    int set_size;
    int largest_domain;
    int *domain;    /* of each rank, as the lowest rank in it */
    int *by_domain; /* the workers, those of a domain together */
    int *ordered;   /* the workers, set after set */
    int *set_ends;
    int sets;
    int next_guest;
    struct group group;
    placement_visit_f visit;
    void *context;
};

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static int compare_by_hash(const void *a, const void *b, void *hashes)
{
    int x = *(const int *)a, y = *(const int *)b;
    const uint64_t *hash = hashes;
    return hash[x] != hash[y] ? (hash[x] < hash[y] ? -1 : 1) : x - y;
}

static int compare_by_domain(const void *a, const void *b, void *domains)
{
    int x = *(const int *)a, y = *(const int *)b;
    const int *domain = domains;
    return domain[x] != domain[y] ? domain[x] - domain[y] : x - y;
}

static void find_domains(struct placer *placer)
{
    const uint64_t *hashes = placer->request->domains;
    int ranks = placer->workers + placer->request->parity_ranks, *order = placer->by_domain;
    for (int rank = 0; rank < ranks; rank++)
        order[rank] = placer->domain[rank] = rank;
    if (hashes) {
        qsort_r(order, (size_t)ranks, sizeof *order, compare_by_hash, (void *)hashes);
        for (int i = 1; i < ranks; i++)
            if (hashes[order[i]] == hashes[order[i - 1]])
                placer->domain[order[i]] = placer->domain[order[i - 1]];
        for (int rank = 0; rank < placer->workers; rank++)
            order[rank] = rank;
        qsort_r(order, (size_t)placer->workers, sizeof *order, compare_by_domain, placer->domain);
    }
    for (int i = 0, run = 0; i < placer->workers; i++) {
        run = placer->domain[order[i]] == order[i] ? 1 : run + 1;
        placer->result->domains += run == 1;
        placer->largest_domain = larger(placer->largest_domain, run);
    }
}

static bool is_copying(enum scheme scheme)
{
    return scheme == SCHEME_DOUBLE || scheme == SCHEME_PARTNER;
}

static enum placement_result choose_scheme(struct placer *placer, struct problem *problem)
{
    static const enum scheme by_width[] = {SCHEME_LOCAL, SCHEME_LOCAL, SCHEME_DOUBLE, SCHEME_RAID5,
                                           SCHEME_RDP};
    const struct placement_request *request = placer->request;
    struct protection *result = placer->result;
    int width = smaller(request->group_size, result->domains);
    enum scheme scheme = request->scheme ? request->scheme : by_width[smaller(width, 4)];
    result->scheme = scheme;
    result->tolerance = code_kind_tolerance(scheme_code(scheme), request->parity);
    placer->set_size = is_copying(scheme) ? 2 : width;
    if (scheme == SCHEME_RAID4 || result->tolerance < width)
        return PLACEMENT_OK;
    if (result->tolerance >= request->group_size)
        problem_describe(problem, "%s needs groups of at least %d, but --group-size is %d",
                         scheme_name(scheme), result->tolerance + 1, request->group_size);
    else
        problem_describe(problem, "%s needs at least %d failure domains, and the job has %d %s",
                         scheme_name(scheme), result->tolerance + 1, result->domains,
                         request->domains ? "(hosts)" : "(one for each rank)");
    return PLACEMENT_IMPOSSIBLE;
}

/* Where the count is odd, `double` has a ring of three rather than a rank left over. */
static int sets_for(const struct placer *placer, int ranks)
{
    if (is_copying(placer->result->scheme))
        return larger(ranks / 2, 1);
    return (ranks + placer->set_size - 1) / placer->set_size;
}

/* Cuts every `stride`-th worker into sets of nearly equal size. NULL is rank order. */
static void cut_sets(struct placer *placer, const int *order, int stride)
{
    int placed = placer->sets = 0;
    for (int first = 0; first < smaller(stride, placer->workers); first++) {
        int ranks = (placer->workers - first + stride - 1) / stride;
        int sets = sets_for(placer, ranks);
        for (int set = 0, i = 0; set < sets; set++) {
            for (; i < (int64_t)ranks * (set + 1) / sets; i++)
                placer->ordered[placed++] = order ? order[first + i * stride] : first + i * stride;
            placer->set_ends[placer->sets++] = placed;
        }
    }
}

/* Deals the workers out like cards, to as many sets as keep those of one domain apart. */
static void deal_sets(struct placer *placer)
{
    placer->sets = larger(sets_for(placer, placer->workers), placer->largest_domain);
    for (int set = 0, placed = 0; set < placer->sets; set++) {
        for (int i = set; i < placer->workers; i += placer->sets)
            placer->ordered[placed++] = placer->by_domain[i];
        placer->set_ends[set] = placed;
    }
}

static void find_sets(struct placer *placer)
{
    int domains = placer->result->domains;
    bool even = domains * (int64_t)placer->largest_domain == placer->workers;
    /* Sets of neighbouring domains keep the traffic local, where that makes them no smaller. */
    if (even && (placer->largest_domain == 1 || domains % placer->set_size == 0))
        cut_sets(placer, placer->by_domain, placer->largest_domain);
    else
        deal_sets(placer);
}

static bool stride_works(struct placer *placer, int stride, int clash[2])
{
    if (placer->result->scheme == SCHEME_PARTNER) {
        for (clash[0] = 0; clash[0] < placer->workers; clash[0]++) {
            clash[1] = (clash[0] + stride) % placer->workers;
            if (placer->domain[clash[0]] == placer->domain[clash[1]])
                return false;
        }
        return true;
    }
    cut_sets(placer, NULL, stride);
    for (int set = 0, first = 0; set < placer->sets; first = placer->set_ends[set++]) {
        for (int i = first; i < placer->set_ends[set]; i++) {
            for (int j = first; j < i; j++) {
                clash[0] = placer->ordered[j], clash[1] = placer->ordered[i];
                if (placer->domain[clash[0]] == placer->domain[clash[1]])
                    return false;
            }
        }
    }
    return true;
}

static int first_working_stride(struct placer *placer)
{
    int clash[2];
    int most = placer->result->scheme == SCHEME_PARTNER
                   ? placer->workers - 1
                   : placer->workers / (placer->result->tolerance + 1);
    for (int stride = 1; stride <= smaller(most, STRIDES_TRIED); stride++)
        if (stride_works(placer, stride, clash))
            return stride;
    return 0;
}

static enum placement_result check_stride(struct placer *placer, struct problem *problem)
{
    int stride = placer->request->stride, clash[2] = {0};
    bool wraps = placer->result->scheme == SCHEME_PARTNER;
    if (wraps ? stride % placer->workers == 0 : stride >= placer->workers)
        problem_describe(problem, "--stride %d leaves each of the %d ranks alone", stride,
                         placer->workers);
    else if (!stride_works(placer, stride, clash))
        problem_describe(problem,
                         "--stride %d has ranks %d and %d guard each other, though they would "
                         "fail together",
                         stride, clash[0], clash[1]);
    else
        return PLACEMENT_OK;
    int better = first_working_stride(placer);
    if (better)
        problem_describe(problem, "%s; --stride %d would work", problem->text, better);
    else
        problem_describe(problem, "%s; no stride fits these hosts, so leave it out", problem->text);
    return PLACEMENT_BAD_STRIDE;
}

static void add_member(struct group *group, int rank, bool guest)
{
    group->members[group->count++] = (struct group_member){.rank = rank, .guest = guest};
}

static bool has_domain(const struct placer *placer, const struct group *group, int rank)
{
    for (uint32_t i = 0; i < group->count; i++)
        if (placer->domain[group->members[i].rank] == placer->domain[rank])
            return true;
    return false;
}

/* Without rotation, guests hold whole columns, so the parity must have columns of its own. */
static enum code_kind choose_code(const struct protection *placement, bool rotates)
{
    enum code_kind kind = scheme_code(placement->scheme);
    if (rotates || kind == CODE_RS)
        return kind;
    return placement->tolerance == 1 ? CODE_XOR : placement->tolerance == 2 ? CODE_RDP : CODE_RS;
}

/* Finishes the group being built, with guests if it is too small, and visits it. */
static int emit(struct placer *placer)
{
    struct group *group = &placer->group;
    struct protection *result = placer->result;
    group->parities = (uint32_t)result->tolerance;
    group->rotates = group->count > 1 && !group->members[group->count - 1].guest;
    group->code = choose_code(result, group->rotates);
    while (group->count <= group->parities) {
        int guest = placer->next_guest;
        placer->next_guest = (guest + 1) % placer->workers;
        if (!has_domain(placer, group, guest))
            add_member(group, guest, true);
    }
    if (group_is_copy(group))
        group->code = CODE_XOR;
    result->largest_group = larger(result->largest_group, (int)group->count);
    int stop = placer->visit(group, placer->context);
    memset(group, 0, group_used_bytes(group));
    return stop;
}

static int emit_copy(struct placer *placer, int rank, int holder)
{
    add_member(&placer->group, rank, false);
    if (holder != rank)
        add_member(&placer->group, holder, true);
    return emit(placer);
}

static int emit_sets(struct placer *placer)
{
    int stop = 0;
    for (int set = 0, first = 0; !stop && set < placer->sets; first = placer->set_ends[set++]) {
        const int *ranks = placer->ordered + first;
        int count = placer->set_ends[set] - first;
        if (is_copying(placer->result->scheme)) {
            for (int i = 0; !stop && i < count; i++)
                stop = emit_copy(placer, ranks[i], ranks[(i + 1) % count]);
        } else {
            for (int i = 0; i < count; i++)
                add_member(&placer->group, ranks[i], false);
            stop = emit(placer);
        }
    }
    return stop;
}

/* The parity rank's group that is smallest among those that can take the worker; -1 if none can. */
static int pick_parity_rank(const struct placer *placer, int rank, const int *sizes,
                            const int *latest)
{
    int best = -1, domain = placer->domain[rank];
    for (int parity_rank = 0; parity_rank < placer->request->parity_ranks; parity_rank++)
        if (placer->domain[placer->workers + parity_rank] != domain &&
            latest[parity_rank] != domain && sizes[parity_rank] < CODE_MAX_COLUMNS - 1 &&
            (best < 0 || sizes[parity_rank] < sizes[best]))
            best = parity_rank;
    return best;
}

static enum placement_result place_raid4(struct placer *placer, struct problem *problem)
{
    int parity_ranks = placer->request->parity_ranks;
    int *parity_rank_of = placer->ordered, *sizes = placer->set_ends,
        *latest = sizes + parity_ranks;
    for (int parity_rank = 0; parity_rank < parity_ranks; parity_rank++)
        sizes[parity_rank] = 0, latest[parity_rank] = -1;
    for (int i = 0; i < placer->workers; i++) {
        int rank = placer->by_domain[i];
        int parity_rank = parity_rank_of[rank] = pick_parity_rank(placer, rank, sizes, latest);
        if (parity_rank < 0) {
            problem_describe(problem,
                             "raid4 has no parity process for rank %d outside its failure domain; "
                             "raid5 needs none",
                             rank);
            return PLACEMENT_IMPOSSIBLE;
        }
        sizes[parity_rank]++;
        latest[parity_rank] = placer->domain[rank];
    }
    for (int parity_rank = 0; parity_rank < parity_ranks; parity_rank++) {
        if (sizes[parity_rank] == 0)
            continue;
        for (int rank = 0; rank < placer->workers; rank++)
            if (parity_rank_of[rank] == parity_rank)
                add_member(&placer->group, rank, false);
        add_member(&placer->group, placer->workers + parity_rank, true);
        if (emit(placer))
            return PLACEMENT_NO_MEMORY;
    }
    return PLACEMENT_OK;
}

static enum placement_result place(struct placer *placer, struct problem *problem)
{
    enum placement_result result = choose_scheme(placer, problem);
    enum scheme scheme = placer->result->scheme;
    int stride = placer->request->stride, stop = 0;
    if (result || scheme == SCHEME_LOCAL)
        return result;
    if (scheme == SCHEME_RAID4)
        return place_raid4(placer, problem);
    if (stride && (result = check_stride(placer, problem)))
        return result;

    if (scheme == SCHEME_PARTNER && (stride || (stride = first_working_stride(placer)))) {
        for (int rank = 0; !stop && rank < placer->workers; rank++)
            stop = emit_copy(placer, rank, (rank + stride) % placer->workers);
    } else {
        if (!stride)
            find_sets(placer);
        stop = emit_sets(placer);
    }
    return stop ? PLACEMENT_NO_MEMORY : PLACEMENT_OK;
}

enum placement_result placement_visit(const struct placement_request *request,
                                      struct protection *placement, placement_visit_f visit,
                                      void *context, struct problem *problem)
{
    size_t ranks = (size_t)request->workers + (size_t)request->parity_ranks;
    int *arrays = calloc(5 * ranks, sizeof *arrays);
    *placement = (struct protection){0};
    if (!arrays)
        return PLACEMENT_NO_MEMORY;
    struct placer placer = {.request = request,
                            .result = placement,
                            .workers = request->workers,
                            .domain = arrays,
                            .by_domain = arrays + ranks,
                            .ordered = arrays + 2 * ranks,
                            .set_ends = arrays + 3 * ranks,
                            .visit = visit,
                            .context = context};
    find_domains(&placer);
    enum placement_result result = place(&placer, problem);
    free(arrays);
    return result;
}
