#include "libftckpt/checkpoint/stores.h"

#include "common/crash.h"

#include <stdio.h>
#include <stdlib.h>

/* Ranks of an aborted launch linger for a second or two, and large ones longer. */
static const double LOCK_PATIENCE = 20;

static bool is_first_on_host(const struct crew *crew)
{
    for (int role = 0; role < crew->role; role++)
        if (crew->hosts[role] == crew->host)
            return false;
    return true;
}

static int role_named(const struct session *session, int name)
{
    int roles = session->crew.team.size;
    if (name < roles && session->names[name] == name)
        return name;
    for (int role = 0; role < roles; role++)
        if (session->names[role] == name)
            return role;
    return -1;
}

static int open_stray(struct session *session, int name, uint64_t holder, struct problem *problem)
{
    int role = role_named(session, name);
    char *path = session_store_path(session, name);
    int code = path ? FTCKPT_OK : fail_memory(problem);
    if (path && role >= 0 && store_holder(path) != holder) {
        struct store *store = store_open(path, LOCK_PATIENCE, problem);
        if (store) {
            session->strays.stores[session->strays.count] = store;
            session->strays.roles[session->strays.count++] = role;
        }
        code = store ? FTCKPT_OK : FTCKPT_ERR_STORE;
    }
    free(path);
    return code;
}

/* Every rank must have marked its own store with `holder`, in case DIR is a shared one. */
static int open_strays(struct session *session, uint64_t holder, struct problem *problem)
{
    if (!session->settings.job || !is_first_on_host(&session->crew))
        return FTCKPT_OK;
    char job_path[PATH_MAX];
    snprintf(job_path, sizeof job_path, "%s/%s", session->settings.store, session->settings.job);
    int *names, count = store_list_ranks(job_path, &names);
    if (count < 0)
        return fail(problem, FTCKPT_ERR_STORE, "cannot read %s", job_path);
    session->strays.stores = calloc((size_t)count + 1, sizeof *session->strays.stores);
    session->strays.roles = calloc((size_t)count + 1, sizeof *session->strays.roles);
    int code = session->strays.stores && session->strays.roles ? FTCKPT_OK : fail_memory(problem);
    for (int i = 0; !code && i < count; i++)
        code = open_stray(session, names[i], holder, problem);
    free(names);
    return code;
}

static int open_store(struct session *session, struct problem *problem)
{
    const struct settings *settings = &session->settings;
    if (store_prepare(settings->store, settings->job, problem) < 0)
        return FTCKPT_ERR_STORE;
    if (session->store)
        return store_status(store_scan(session->store, problem));
    if (settings->job) {
        char *path = session_store_path(session, session->names[session->crew.role]);
        if (!path)
            return fail_memory(problem);
        session->store = store_open(path, LOCK_PATIENCE, problem);
        free(path);
    } else {
        session->store = store_open_unnamed(settings->store, problem);
    }
    if (!session->store)
        return FTCKPT_ERR_STORE;
    store_absorb(session->store, session->prepared);
    session->prepared = NULL;
    return FTCKPT_OK;
}

static void discard_everything(struct session *session)
{
    strays_erase(&session->strays);
    while (session->store->extents)
        store_drop(session->store, session->store->extents);
}

/* Notes the newest run in the stores, and refuses what a later release wrote. */
static int survey(const struct session *session, int64_t *newest_run, struct problem *problem)
{
    for (int i = 0; i < session_store_count(session); i++) {
        for (const struct extent *extent = session_store_at(session, i)->extents; extent;
             extent = extent->next) {
            if (extent->state == EXTENT_TOO_NEW)
                return fail(problem, FTCKPT_ERR_STORE,
                            "%s has format version %u, from a later release of ftckpt",
                            extent->path, extent->header.version);
            if (extent->state == EXTENT_SEALED &&
                (int64_t)extent->header.generation.run > *newest_run)
                *newest_run = (int64_t)extent->header.generation.run;
        }
    }
    return FTCKPT_OK;
}

int stores_open(struct session *session, int code, struct problem *problem)
{
    struct crew *crew = &session->crew;
    uint64_t holder = crew->memory.run + crew->memory.epoch;
    /* Before any agreement, because a new rank may be waiting for one of these locks. */
    strays_close(&session->strays);
    code = code ? code : open_store(session, problem);
    code = code ? code : store_status(store_set_holder(session->store, holder, problem));
    CRASH_POINT("recovery.locked");
    if ((code = team_agree(&crew->team, code, problem)))
        return code;

    code = open_strays(session, holder, problem);
    if (!code && session->settings.fresh && !manager_is_present() && crew->memory.epoch == 0 &&
        session->number == 0 && !crew->memory.replaying)
        discard_everything(session);
    uint64_t known = crew->memory.committed.run;
    int64_t newest_run = (int64_t)(known > session->launch.born ? known : session->launch.born);
    code = code ? code : survey(session, &newest_run, problem);
    code = team_agree_on(&crew->team, code, problem, &newest_run, 1);
    /* Clocks differ between hosts, and the order of generations must not depend on them. */
    if (!code && (uint64_t)newest_run > crew->memory.run)
        crew->memory.run = (uint64_t)newest_run + 1;
    crew->memory.run = session_own_run(session, crew->memory.run);
    return code;
}
