#include "libftckpt/redundancy/strays.h"

#include "common/crash.h"
#include "libftckpt/store/checksum.h"

#include <stdio.h>
#include <stdlib.h>

static const size_t CHUNK_BYTES = 16 << 20;

struct offer {
    int32_t from, to;
    uint64_t part, bytes;
};

/* An offer that concerns this rank, as its sender or its receiver. */
struct move {
    int peer;
    bool incoming;
    size_t bytes;
    struct extent *extent;
    struct extent_header header;
};

static bool is_first_on_host(const struct crew *crew)
{
    for (int role = 0; role < crew->role; role++)
        if (crew->hosts[role] == crew->host)
            return false;
    return true;
}

static int role_named(int name)
{
    int roles = session.crew.team.size;
    if (name < roles && session.names[name] == name)
        return name;
    for (int role = 0; role < roles; role++)
        if (session.names[role] == name)
            return role;
    return -1;
}

static int adopt(struct strays *strays, int name, uint64_t holder, double patience,
                 struct problem *problem)
{
    int role = role_named(name);
    char *path = session_store_path(name);
    int code = path ? FTCKPT_OK : fail_memory(problem);
    if (path && role >= 0 && store_holder(path) != holder) {
        struct store *store = store_open(path, patience, problem);
        if (store) {
            strays->stores[strays->count] = store;
            strays->roles[strays->count++] = role;
        }
        code = store ? FTCKPT_OK : FTCKPT_ERR_STORE;
    }
    free(path);
    return code;
}

int strays_open(struct strays *strays, uint64_t holder, double patience, struct problem *problem)
{
    if (!session.settings.job || !is_first_on_host(&session.crew))
        return FTCKPT_OK;
    char job_path[PATH_MAX];
    snprintf(job_path, sizeof job_path, "%s/%s", session.settings.store, session.settings.job);
    int *names, count = store_list_ranks(job_path, &names);
    if (count < 0)
        return fail(problem, FTCKPT_ERR_STORE, "cannot read %s", job_path);
    strays->stores = calloc((size_t)count + 1, sizeof *strays->stores);
    strays->roles = calloc((size_t)count + 1, sizeof *strays->roles);
    int code = strays->stores && strays->roles ? FTCKPT_OK : fail_memory(problem);
    for (int i = 0; !code && i < count; i++)
        code = adopt(strays, names[i], holder, patience, problem);
    free(names);
    return code;
}

void strays_close(struct strays *strays)
{
    for (int i = 0; i < strays->count; i++)
        store_close(strays->stores[i]);
    free(strays->stores);
    free(strays->roles);
    *strays = (struct strays){0};
}

void strays_erase(struct strays *strays)
{
    for (int i = 0; i < strays->count; i++)
        store_erase(strays->stores[i]);
    strays_close(strays);
}

/* With NULL arrays it only counts. */
static size_t list_offers(const struct strays *strays, struct generation generation,
                          struct offer *offers, struct extent **extents)
{
    size_t count = 0;
    for (int i = 0; i < strays->count; i++) {
        for (struct extent *extent = strays->stores[i]->extents; extent; extent = extent->next) {
            if (!extent_holds(extent, generation))
                continue;
            if (offers) {
                offers[count] = (struct offer){session.crew.role, strays->roles[i], extent->part,
                                               extent->header.bytes};
                extents[count] = extent;
            }
            count++;
        }
    }
    return count;
}

static int prepare(struct move *move, const struct offer *offer, struct extent *source,
                   struct problem *problem)
{
    move->bytes = offer->bytes;
    move->incoming = !source;
    move->peer = source ? offer->to : offer->from;
    move->extent =
        source ? source : store_take(session.store, (enum part)offer->part, NULL, problem);
    if (source) {
        move->header = source->header;
        if (extent_map(source, move->bytes, problem) < 0)
            return FTCKPT_ERR_STORE;
        mapping_populate(&source->mapping, 0, EXTENT_HEADER_BYTES + move->bytes);
        extent_read_sums(source, source->sums);
        return FTCKPT_OK;
    }
    if (!move->extent || extent_reserve(move->extent, move->bytes, problem) < 0)
        return FTCKPT_ERR_STORE;
    extent_blank(move->extent);
    move->extent->summed_bytes = move->bytes;
    return FTCKPT_OK;
}

static MPI_Request post(const struct move *move, void *buffer, size_t bytes)
{
    struct team *team = &session.crew.team;
    return move->incoming ? team_receive(team, buffer, bytes, move->peer, TAG_MOVE)
                          : team_send(team, buffer, bytes, move->peer, TAG_MOVE);
}

/* The stored sums, the headers, and then a chunk of every payload at a time. */
static int transfer(struct move *moves, size_t count, MPI_Request *requests)
{
    size_t posted = count;
    for (size_t i = 0; i < count; i++)
        requests[i] = post(&moves[i], moves[i].extent->sums,
                           checksum_block_count(moves[i].bytes) * sizeof(uint32_t));
    team_wait(&session.crew.team, requests, count);
    for (size_t i = 0; i < count; i++)
        requests[i] = post(&moves[i], &moves[i].header, sizeof moves[i].header);
    for (size_t at = 0; !team_wait(&session.crew.team, requests, posted) && posted;
         at += CHUNK_BYTES) {
        posted = 0;
        for (size_t i = 0; i < count; i++) {
            size_t left = moves[i].bytes > at ? moves[i].bytes - at : 0;
            if (left > 0)
                requests[posted++] = post(&moves[i], moves[i].extent->payload + at,
                                          left < CHUNK_BYTES ? left : CHUNK_BYTES);
        }
        manager_beat();
    }
    return team_status(&session.crew.team);
}

static int carry_out(const struct offer *offers, size_t offer_count, struct extent **sources,
                     struct problem *problem)
{
    int role = session.crew.role;
    size_t count = 0, mine = 0;
    for (size_t i = 0; i < offer_count; i++)
        mine += (size_t)(offers[i].from == role) + (offers[i].to == role);
    struct move *moves = calloc(mine + 1, sizeof *moves);
    MPI_Request *requests = calloc(mine + 1, sizeof *requests);
    int code = moves && requests ? FTCKPT_OK : fail_memory(problem);
    for (size_t i = 0; !code && i < offer_count; i++) {
        if (offers[i].from == role)
            code = prepare(&moves[count++], &offers[i], *sources++, problem);
        if (!code && offers[i].to == role)
            code = prepare(&moves[count++], &offers[i], NULL, problem);
    }
    CRASH_POINT("move.blanked");
    code = team_agree(&session.crew.team, code, problem);
    if (!code)
        code = transfer(moves, count, requests);
    CRASH_POINT("move.transferred");
    for (size_t i = 0; i < count; i++) {
        if (!moves[i].incoming || !moves[i].extent)
            continue;
        moves[i].extent->taken = false;
        if (!code)
            code = store_status(extent_seal(moves[i].extent, &moves[i].header, problem));
    }
    CRASH_POINT("move.sealed");
    free(moves);
    free(requests);
    return team_agree(&session.crew.team, code, problem);
}

int strays_bring_home(struct strays *strays, struct generation generation, struct problem *problem)
{
    size_t count = list_offers(strays, generation, NULL, NULL), all_bytes;
    struct offer *mine = calloc(count + 1, sizeof *mine);
    struct extent **sources = calloc(count + 1, sizeof *sources);
    int code = mine && sources ? FTCKPT_OK : fail_memory(problem);
    if (!code)
        list_offers(strays, generation, mine, sources);
    void *all;
    code = team_gather(&session.crew.team, code, mine, count * sizeof *mine, &all, &all_bytes,
                       problem);
    if (!code && sources && all_bytes > 0)
        code = carry_out(all, all_bytes / sizeof *mine, sources, problem);
    free(all);
    free(mine);
    free(sources);
    return code;
}
