#include "sidecar/restart/listing.h"

#include "common/files.h"
#include "sidecar/restart/names.h"
#include "sidecar/util/json.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define NANOSECONDS 1000000000LL

static void clear_file(void *file)
{
    g_free(((struct restart_file *)file)->path);
}

GArray *listing_new(void)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(struct restart_file));
    g_array_set_clear_func(files, clear_file);
    return files;
}

void listing_add(GArray *files, const struct restart_file *file)
{
    struct restart_file copy = *file;
    copy.path = g_strdup(file->path);
    g_array_append_val(files, copy);
}

GArray *listing_copy(const GArray *files)
{
    GArray *copy = listing_new();
    for (guint i = 0; i < files->len; i++)
        listing_add(copy, file_at(files, i));
    return copy;
}

char *file_path(const char *base, const struct restart_file *file)
{
    return *file->path == '/' ? g_strdup(file->path) : g_build_filename(base, file->path, NULL);
}

/* The file is not opened, since whoever opens it is taken for the program reading it. */
bool file_look(const char *path, struct restart_file *file)
{
    struct statx fresh;
    struct stat status;
    (void)!statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_MTIME, &fresh);
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    file->size = status.st_size;
    file->mtime = status.st_mtim.tv_sec * NANOSECONDS + status.st_mtim.tv_nsec;
    file->inode = (int64_t)status.st_ino;
    return true;
}

bool file_is_unchanged(const char *path, const struct restart_file *file)
{
    struct restart_file now;
    return file_look(path, &now) && now.size == file->size && now.mtime == file->mtime &&
           now.inode == file->inode;
}

void file_set_time(const char *path, const struct restart_file *file)
{
    struct timespec time = {file->mtime / NANOSECONDS, file->mtime % NANOSECONDS};
    utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0);
}

void file_flip_byte(const char *path, int64_t offset)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    unsigned char byte;
    if (fd >= 0 && pread(fd, &byte, 1, offset) == 1)
        (void)!pwrite(fd, &(unsigned char){byte ^ 0x5a}, 1, offset);
    if (fd >= 0)
        close(fd);
}

static const char *relative(const struct search *search, const char *path)
{
    size_t length = strlen(search->base);
    return strncmp(path, search->base, length) == 0 && path[length] == '/' ? path + length + 1
                                                                           : path;
}

static bool is_left_out(const struct search *search, const char *name)
{
    for (char **pattern = search->patterns; *pattern; pattern++)
        if (**pattern == '!' && fnmatch(*pattern + 1, name, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static void find_matches(const struct search *search, glob_t *found)
{
    g_autoptr(GString) base = g_string_new(NULL);
    for (const char *letter = search->base; *letter; letter++)
        g_string_append_printf(base, "%s%c", strchr("*?[]{}\\", *letter) ? "\\" : "", *letter);
    *found = (glob_t){0};
    for (char **pattern = search->patterns; *pattern; pattern++) {
        g_autofree char *whole =
            **pattern == '/' ? g_strdup(*pattern) : g_strconcat(base->str, "/", *pattern, NULL);
        if (**pattern != '!')
            glob(whole, GLOB_BRACE | GLOB_NOSORT | (found->gl_pathc ? GLOB_APPEND : 0), NULL,
                 found);
    }
}

/* `root` is a file or a directory, or a link to one. */
static void add_tree(const struct search *search, const char *root, bool matches, GArray *files,
                     GHashTable *listed)
{
    FTS *tree = fts_open((char *[]){(char *)root, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (FTSENT *entry; tree && files->len <= LISTING_MOST_FILES && (entry = fts_read(tree));) {
        const char *name = relative(search, entry->fts_path);
        struct restart_file file = {.match = matches ? (int)strlen(relative(search, root)) : 0};
        if (g_strcmp0(entry->fts_path, search->skipped) == 0)
            fts_set(tree, entry, FTS_SKIP);
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
            (matches && is_left_out(search, name)) || g_hash_table_contains(listed, name) ||
            !file_look(entry->fts_path, &file))
            continue;
        file.path = g_strdup(name);
        g_hash_table_add(listed, file.path);
        g_array_append_val(files, file);
    }
    if (tree)
        fts_close(tree);
}

static int by_path(const void *a, const void *b)
{
    return strverscmp(((const struct restart_file *)a)->path,
                      ((const struct restart_file *)b)->path);
}

GArray *listing_read(const struct search *search, struct problem *problem)
{
    g_autoptr(GArray) files = listing_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    glob_t found;
    find_matches(search, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!g_str_has_suffix(found.gl_pathv[i], "/.") &&
            !g_str_has_suffix(found.gl_pathv[i], "/.."))
            add_tree(search, found.gl_pathv[i], true, files, listed);
    globfree(&found);
    if (search->everything)
        add_tree(search, search->base, false, files, listed);
    if (files->len > LISTING_MOST_FILES) {
        problem_describe(problem, "more than %d files match --restart-files", LISTING_MOST_FILES);
        return NULL;
    }
    g_array_sort(files, by_path);
    return g_steal_pointer(&files);
}

static bool holds_file(const char *directory)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    bool holds = !entries || g_file_test(directory, G_FILE_TEST_IS_SYMLINK);
    for (const char *name; !holds && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        holds = holds_file(path);
    }
    return holds;
}

void listing_remove_empty(const struct search *search)
{
    glob_t found;
    find_matches(search, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        /* One without a number in its name may be where the program expects to write. */
        const char *name = strrchr(found.gl_pathv[i], '/');
        if (strpbrk(name, G_CSET_DIGITS) && !holds_file(found.gl_pathv[i]))
            remove_tree(found.gl_pathv[i]);
    }
    globfree(&found);
}

json_t *listing_to_json(const GArray *files)
{
    json_t *array = json_array();
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        json_array_append_new(array, json_pack("[oIIIiiibI]", json_from_path(file->path),
                                               (json_int_t)file->size, (json_int_t)file->mtime,
                                               (json_int_t)file->inode, file->match, file->host,
                                               file->role, file->per_rank, (json_int_t)file->sum));
    }
    return array;
}

bool listing_from_json(const json_t *json, GArray *files)
{
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *path;
        json_int_t size, mtime, inode, sum;
        int match, host, role, per_rank;
        if (json_unpack(json_array_get(json, i), "[sIIIiiibI]", &path, &size, &mtime, &inode,
                        &match, &host, &role, &per_rank, &sum) < 0)
            return false;
        struct restart_file file = {
            g_strcompress(path),  size,     mtime,        inode, match, host,
            (enum file_role)role, per_rank, (uint64_t)sum};
        g_array_append_val(files, file);
        if (!*file.path || size < 0 || match < 0 || (size_t)match > strlen(file.path) || host < 0 ||
            role < 0 || role > ROLE_NEW || __builtin_add_overflow(total, size, &total))
            return false;
    }
    return json_is_array(json);
}

void file_make_placeholder(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0777);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) {
        futimens(fd, (struct timespec[2]){0});
        close(fd);
    }
}

int file_compare_times(const void *a, const void *b)
{
    int64_t first = (*(const struct restart_file *const *)a)->mtime;
    int64_t second = (*(const struct restart_file *const *)b)->mtime;
    return (first > second) - (first < second);
}

int file_compare_paths(const void *a, const void *b)
{
    return by_path(*(const void *const *)a, *(const void *const *)b);
}

char *file_family(const struct restart_file *file)
{
    return name_family(file->path, (size_t)file->match);
}

char *file_pattern(const struct restart_file *file)
{
    g_autofree char *matched = g_strndup(file->path, (size_t)file->match);
    return name_pattern(matched, 0, NULL);
}

uint64_t listing_mark(const GArray *files)
{
    uint64_t mark = 0;
    for (guint i = 0; files && i < files->len; i++)
        mark += (uint64_t)(file_at(files, i)->size + file_at(files, i)->mtime);
    return mark;
}

void set_free(struct set *set)
{
    if (!set)
        return;
    g_free(set->file);
    g_array_unref(set->files);
    json_decref(set->record);
    json_decref(set->other_parts);
    g_free(set);
}

struct set *set_copy(const struct set *set)
{
    struct set copy = *set;
    copy.file = g_strdup(set->file);
    copy.files = listing_copy(set->files);
    copy.record = json_deep_copy(set->record);
    copy.other_parts = json_deep_copy(set->other_parts);
    return g_memdup(&copy, sizeof copy);
}

int64_t set_bytes(const struct set *set)
{
    int64_t bytes = 0;
    for (guint i = 0; i < set->files->len; i++)
        bytes += file_at(set->files, i)->role ? file_at(set->files, i)->size : 0;
    return bytes;
}

json_t *set_to_json(const struct set *set)
{
    char name[GENERATION_TEXT_SIZE];
    return json_pack(
        "{s:i, s:s, s:I, s:i, s:o*, s:o, s:O*, s:o*, s:o*, s:O*, s:o*, s:o*, s:o*, s:o*}",
        "version", SET_VERSION, "generation", generation_format(set->generation, name), "number",
        (json_int_t)set->number, "ranks", set->ranks, "file", json_from_path(set->file), "files",
        listing_to_json(set->files), "job", set->record, "tentative",
        set->is_tentative ? json_true() : NULL, "began",
        set->began ? json_integer(set->began) : NULL, "other_parts", set->other_parts, "doubt",
        set->doubt ? json_integer(set->doubt) : NULL, "loose_parts",
        set->has_loose_parts ? json_true() : NULL, "ordered", set->is_ordered ? json_true() : NULL,
        "together", set->is_together ? json_true() : NULL);
}

struct set *set_from_json(const json_t *json, struct problem *problem)
{
    g_autoptr(set_t) set = g_new(struct set, 1);
    *set = (struct set){
        .number = json_whole(json, "number"),
        .ranks = (int)json_whole(json, "ranks"),
        .file = json_object_get(json, "file") ? json_path(json, "file") : NULL,
        .files = listing_new(),
        .record = json_incref(json_object_get(json, "job")),
        .is_tentative = json_is_true(json_object_get(json, "tentative")),
        .began = json_whole(json, "began"),
        .is_ordered = json_is_true(json_object_get(json, "ordered")),
        .has_loose_parts = json_is_true(json_object_get(json, "loose_parts")),
        .is_together = json_is_true(json_object_get(json, "together")),
        .other_parts = json_incref(json_object_get(json, "other_parts")),
        .doubt = (enum set_doubt)CLAMP(json_whole(json, "doubt"), DOUBT_NONE, DOUBT_ORIGIN)};
    if (json_whole(json, "version") > SET_VERSION)
        problem_describe(problem, "it is from a later release of ftckpt");
    else if (json_whole(json, "version") < 1 || set->ranks < 1 || set->number < 0 ||
             (set->number > 0 && !set->file) ||
             (set->other_parts && !json_is_array(set->other_parts)) ||
             !generation_parse(json_text(json, "generation"), &set->generation) ||
             !listing_from_json(json_object_get(json, "files"), set->files))
        problem_describe(problem, "its list of files is damaged");
    else
        return g_steal_pointer(&set);
    return NULL;
}
