#include "libftckpt/output/table.h"

#include "libftckpt/core/session.h"
#include "libftckpt/core/streams.h"
#include "libftckpt/handover/buffer.h"
#include "libftckpt/output/paths.h"
#include "libftckpt/output/stream.h"

#include <search.h>
#include <string.h>
#include <unistd.h>

static const uint32_t OUTPUT_VERSION = 1;

/* So much of a rank's output is also kept in the checkpoint, and outlives its file system. */
static const size_t COPY_ROOM = 4 << 20;

static struct {
    bool active;
    void *tree;
    struct output_file *first, **end;
    bool has_moved; /* some file has an other_path */
    struct buffer saved;
} table;

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct output_file *)a)->path, ((const struct output_file *)b)->path);
}

static struct output_file *find(const char *path)
{
    struct output_file **node =
        tfind(&(struct output_file){.path = (char *)path}, &table.tree, compare);
    return node ? *node : NULL;
}

static void destroy(void *item)
{
    struct output_file *file = item;
    free(file->path);
    free(file->other_path);
    free(file->copy);
    free(file);
}

static struct output_file *add(const char *path)
{
    struct output_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    if (!(file->path = strdup(path)) || !tsearch(file, &table.tree, compare)) {
        destroy(file);
        return NULL;
    }
    *table.end = file;
    table.end = &file->next;
    return file;
}

static void drop(struct output_file **link)
{
    struct output_file *file = *link;
    if (!(*link = file->next))
        table.end = link;
    tdelete(file, &table.tree, compare);
    destroy(file);
}

static int measure(struct output_file *file, size_t room, struct problem *problem)
{
    int code = output_file_measure(file, room, problem);
    /* Only this rank knows, and the program has no call in which to learn of it. */
    if (code == FTCKPT_ERR_ORDER)
        manager_say(NOTE_MISUSED, 0, "%s", problem->text);
    return code;
}

static bool append(const void *data, size_t bytes)
{
    uint8_t *target = buffer_extend(&table.saved, bytes);
    if (target && bytes)
        memcpy(target, data, bytes);
    return target;
}

static bool append_file(struct output_file *file, size_t *room)
{
    if (file->content.bytes > *room) {
        free(file->copy);
        file->copy = NULL;
    }
    size_t copied = file->copy ? file->content.bytes : 0;
    struct output_record record = {file->base, file->content, file->saved,
                                   file->flags | (file->streams ? OUTPUT_OPEN : 0) |
                                       (file->copy ? OUTPUT_COPIED : 0),
                                   (uint32_t)strlen(file->path) + 1};
    file->saved = file->content;
    file->in_set_up = false;
    *room -= copied;
    return append(&record, sizeof record) && append(file->path, record.path_bytes) &&
           append(file->copy, copied);
}

/* The size changes seldom, since --incremental writes everything whenever it does. */
static bool pad(void)
{
    size_t size = 4096;
    while (size < table.saved.size)
        size += size / 4;
    size_t missing = size - table.saved.size;
    uint8_t *zeros = buffer_extend(&table.saved, missing);
    return zeros && memset(zeros, 0, missing);
}

static int save(void *unused, const void **addr, size_t *bytes, struct problem *problem)
{
    (void)unused;
    struct output_header header = {OUTPUT_VERSION, 0, (uint32_t)strlen(paths_start()) + 1};
    size_t room = COPY_ROOM;
    table.saved.size = 0;
    if (!append(&header, sizeof header) || !append(paths_start(), header.directory_bytes))
        return fail_memory(problem);
    for (struct output_file **link = &table.first, *file; (file = *link);) {
        int code = measure(file, room, problem);
        if (code < 0)
            return code;
        /* A file that was removed is forgotten, unless it may well be written again. */
        if (code == FTCKPT_FRESH && !file->streams && !(file->flags & OUTPUT_PROTECTED)) {
            drop(link);
            continue;
        }
        if (code == FTCKPT_OK && !append_file(file, &room))
            return fail_memory(problem);
        header.count += code == FTCKPT_OK;
        link = &file->next;
    }
    if (!pad())
        return fail_memory(problem);
    *addr = memcpy(table.saved.data, &header, sizeof header);
    *bytes = table.saved.size;
    return FTCKPT_OK;
}

void output_remove_region(void)
{
    if (table.active)
        regions_remove(&session.regions, OUTPUT_REGION);
}

int output_add_region(struct problem *problem)
{
    static const struct region_hooks hooks = {.save = save};
    int code = table.active ? regions_put(&session.regions,
                                          (struct region){OUTPUT_REGION, .hooks = &hooks}, problem)
                            : FTCKPT_OK;
    session.regions.incomplete |= code != FTCKPT_OK;
    return code;
}

static void close_table(void *unused)
{
    (void)unused;
    struct problem problem;
    output_streams_close();
    /* A later session builds on these files, perhaps on another host. */
    if (!session.failure) {
        streams_flush();
        for (struct output_file *file = table.first; file; file = file->next)
            if (measure(file, 0, &problem) == FTCKPT_ERR_STORE)
                manager_say(NOTE_NOTICE, 0, "%s", problem.text);
    }
    output_remove_region();
    tdestroy(table.tree, destroy);
    free(table.saved.data);
    memset(&table, 0, sizeof table);
}

static int open_table(struct problem *problem)
{
    if (table.active)
        return FTCKPT_OK;
    /* After the program's own cleanups, which may still write. */
    struct cleanup **last = &session.cleanups;
    while (*last)
        last = &(*last)->next;
    if (!(*last = calloc(1, sizeof **last)))
        return fail_memory(problem);
    (*last)->run = close_table;
    table.end = &table.first;
    table.active = true;
    return output_add_region(problem);
}

struct listing {
    struct output_record record;
    const char *path;
    const uint8_t *copy;
};

static const char *take_text(struct cursor *cursor, size_t bytes)
{
    const char *text = (const char *)cursor_take(cursor, bytes);
    return text && bytes > 0 && bytes <= PATH_MAX && !text[bytes - 1] ? text : NULL;
}

static bool take_entry(struct cursor *cursor, struct listing *entry)
{
    const uint8_t *record = cursor_take(cursor, sizeof entry->record);
    if (!record)
        return false;
    memcpy(&entry->record, record, sizeof entry->record);
    entry->path = take_text(cursor, entry->record.path_bytes);
    bool copied = entry->record.flags & OUTPUT_COPIED;
    entry->copy = copied ? cursor_take(cursor, entry->record.content.bytes) : NULL;
    return entry->path && entry->path[0] == '/' && (!copied || entry->copy);
}

static bool is_inside(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && path[length] == '/';
}

/*
 * In another working directory, a relative name moves along and an absolute one stays. That is a
 * guess, since programs change directory and build absolute names; `named` puts it right.
 */
static struct output_file *place(const struct listing *entry, const char *directory,
                                 const char *named)
{
    char *moved = paths_rebase(entry->path, directory, paths_start());
    if (!moved)
        return NULL;
    bool moves = is_inside(entry->path, directory) &&
                 (entry->record.flags & OUTPUT_RELATIVE || access(directory, F_OK) < 0);
    const char *path = moves ? moved : entry->path, *other = moves ? entry->path : moved;
    const struct output_file *rival = find(other);
    if ((named && strcmp(named, other) == 0) || (rival && rival->named && rival->other_path)) {
        const char *guess = path;
        path = other;
        other = guess;
    }
    struct output_file *file = find(path);
    file = file ? file : add(path);
    if (file && strcmp(path, other) != 0 && !file->other_path) {
        file->other_path = strdup(other);
        table.has_moved = true;
    }
    free(moved);
    return file;
}

static int restore_file(struct output_file *file, const struct listing *entry,
                        struct problem *problem)
{
    uint32_t flags = entry->record.flags;
    file->flags |= flags & (OUTPUT_RELATIVE | OUTPUT_PROTECTED | OUTPUT_REWRITTEN);
    file->listed = true;
    if (access(file->path, F_OK) < 0) {
        /* The user may well take finished files away. */
        if (!file->named && !entry->copy && !(flags & (OUTPUT_OPEN | OUTPUT_PROTECTED)) &&
            (!file->other_path || access(file->other_path, F_OK) < 0)) {
            if (!file->damaged)
                manager_say(NOTE_NOTICE, 0, "the closed output file %.500s is gone", file->path);
            file->damaged = true;
            return FTCKPT_OK;
        }
        paths_make_parents(file->path);
    }
    int code = output_file_restore(file, &entry->record, entry->copy, problem);
    /* No retry can help, and the checkpoint is good. */
    return code == FTCKPT_ERR_STORE ? FTCKPT_ERR_REGION : code;
}

/* Restores the checkpoint's files, or only the one that the program has `named`. */
static int restore_listed(const char *named, struct problem *problem)
{
    struct image_region stored;
    struct output_header header = {0};
    if (!image_find(&session.last.image, OUTPUT_REGION, &stored))
        return FTCKPT_OK;
    struct cursor cursor = {stored.data, stored.bytes};
    if (cursor_take(&cursor, sizeof header))
        memcpy(&header, stored.data, sizeof header);
    const char *directory = take_text(&cursor, header.directory_bytes);
    if (header.version != OUTPUT_VERSION || !directory)
        return fail(problem, FTCKPT_ERR_STORE,
                    "the checkpoint's output files are in format %u; this ftckpt reads %u",
                    header.version, OUTPUT_VERSION);
    int code = FTCKPT_OK;
    for (uint32_t i = 0; !code && i < header.count; i++) {
        struct listing entry;
        if (!take_entry(&cursor, &entry))
            return fail(problem, FTCKPT_ERR_STORE, "the checkpoint's list of output is malformed");
        if (named && strcmp(strrchr(named, '/'), strrchr(entry.path, '/')) != 0)
            continue;
        struct output_file *file = place(&entry, directory, named);
        if (!file)
            return fail_memory(problem);
        if (!named || strcmp(named, file->path) == 0)
            code = restore_file(file, &entry, problem);
    }
    return code;
}

bool output_in_use(void)
{
    struct image_region stored;
    return table.active || image_find(&session.last.image, OUTPUT_REGION, &stored);
}

int output_restore(struct problem *problem)
{
    int code = output_in_use() ? open_table(problem) : FTCKPT_OK;
    if (code || !table.active)
        return code;
    streams_flush();
    for (struct output_file *file = table.first; file; file = file->next)
        file->listed = false;
    code = restore_listed(NULL, problem);
    for (struct output_file *file = table.first; !code && file; file = file->next)
        if (!file->listed && !file->in_set_up)
            code =
                restore_file(file, &(struct listing){.record = {file->base, file->base}}, problem);
    return code;
}

/* The guess at where a file had moved was wrong, and the program has not used that place. */
static void drop_guess(const char *path)
{
    for (struct output_file **link = &table.first; table.has_moved && *link; link = &(*link)->next)
        if (!(*link)->named && (*link)->other_path && strcmp((*link)->other_path, path) == 0) {
            drop(link);
            return;
        }
}

int output_name(const char *path, uint32_t flags, struct output_file **named,
                struct problem *problem)
{
    int code = open_table(problem);
    if (code)
        return code;
    struct output_file *file = find(path);
    bool is_known = file && !file->damaged && (file->named || file->listed);
    if (!file && !(file = add(path)))
        return fail_memory(problem);
    file->flags |= flags;
    file->named = true;
    *named = file;
    if (is_known)
        return FTCKPT_OK;

    if (flags & OUTPUT_PROTECTED)
        streams_flush();
    file->listed = false;
    code = restore_listed(path, problem);
    drop_guess(path);
    /* The restore that is still to come tells all ranks of a damaged file. */
    if (file->listed && session.must_restore)
        return code == FTCKPT_ERR_ORDER ? code : FTCKPT_OK;
    if (code || file->listed)
        return code ? FTCKPT_ERR_ORDER : FTCKPT_OK;
    file->in_set_up = session.resumed && session.last.verified;
    if ((code = output_file_begin(file, !(flags & OUTPUT_PROTECTED), problem))) {
        struct output_file **link = &table.first;
        while (*link != file)
            link = &(*link)->next;
        drop(link);
    }
    return code;
}
