#include "libftckpt/intercept/redirect.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct walk {
    const struct redirect *redirects;
    size_t count;
    uintptr_t inside_mpi;
    struct redirection *state;
};

struct object {
    const struct dl_phdr_info *info;
    const Elf64_Sym *symbols;
    const char *names;
};

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, Elf64_Word type,
                                      uintptr_t address)
{
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == type &&
            address - (info->dlpi_addr + info->dlpi_phdr[i].p_vaddr) < info->dlpi_phdr[i].p_memsz)
            return &info->dlpi_phdr[i];
    return NULL;
}

static int page_protection(const struct dl_phdr_info *info, uintptr_t address, uintptr_t page_bytes)
{
    /* The linker keeps the pages that lie wholly before the end of this segment read-only. */
    if (find_segment(info, PT_GNU_RELRO, address) &&
        find_segment(info, PT_GNU_RELRO, address | (page_bytes - 1)))
        return PROT_READ;
    Elf64_Word flags = find_segment(info, PT_LOAD, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

static void name_object(const struct dl_phdr_info *info, char name[OBJECT_NAME_SIZE])
{
    snprintf(name, OBJECT_NAME_SIZE, "%s",
             *info->dlpi_name ? basename(info->dlpi_name) : "the program");
}

/* Returns whether the entry has changed. */
static bool rewrite(const struct dl_phdr_info *info, uintptr_t address, uintptr_t value,
                    struct redirection *state)
{
    if (*(uintptr_t *)address == value)
        return false;
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    void *page = (void *)(address & ~(page_bytes - 1));
    int protection = page_protection(info, address, page_bytes);
    if (!(protection & PROT_WRITE) && mprotect(page, page_bytes, protection | PROT_WRITE) < 0) {
        name_object(info, state->refused);
        return false;
    }
    *(uintptr_t *)address = value;
    if (!(protection & PROT_WRITE))
        mprotect(page, page_bytes, protection);
    return true;
}

static bool is_call_slot(const Elf64_Rela *relocation)
{
    Elf64_Xword type = ELF64_R_TYPE(relocation->r_info);
#if defined(__x86_64__)
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#elif defined(__powerpc64__)
    return type == R_PPC64_JMP_SLOT || type == R_PPC64_GLOB_DAT;
#elif defined(__riscv)
    return type == R_RISCV_JUMP_SLOT;
#else
#error "name this processor's relocations for calls"
#endif
}

/* Where someone else defines the MPI_ form, it is their call of the PMPI_ form that we take. */
static bool is_redirected(const char *called, const struct redirect *redirect)
{
    const char *name = redirect->name;
    if (name[0] != 'P' || strcmp(called, name + 1) != 0)
        return strcmp(called, name) == 0;
    void *found = dlsym(RTLD_DEFAULT, called);
    return found == dlsym(RTLD_DEFAULT, name) || found == (void *)redirect->replacement;
}

static void rewrite_table(const struct walk *walk, const struct object *object,
                          const Elf64_Rela *table, size_t bytes)
{
    for (size_t i = 0; table && i < bytes / sizeof *table; i++) {
        if (!is_call_slot(&table[i]))
            continue;
        const char *called = object->names + object->symbols[ELF64_R_SYM(table[i].r_info)].st_name;
        /* Of the long table, most symbols need no look. */
        if (walk->redirects->name[0] == 'P' && strncmp(called + (called[0] == 'P'), "MPI_", 4) != 0)
            continue;
        uintptr_t slot = object->info->dlpi_addr + table[i].r_offset;
        for (const struct redirect *r = walk->redirects; r < walk->redirects + walk->count; r++) {
            if (!is_redirected(called, r) ||
                !rewrite(object->info, slot, (uintptr_t)r->replacement, walk->state))
                continue;
            walk->state->rewritten++;
            if (called[0] != 'M')
                name_object(object->info, walk->state->missed);
        }
    }
}

static Elf64_Xword dynamic_value(const struct dl_phdr_info *info, Elf64_Sxword tag)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The linker has made these addresses absolute in some objects and not in others. */
static const void *dynamic_table(const struct dl_phdr_info *info, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(info, tag);
    return (const void *)(address && address < info->dlpi_addr ? address + info->dlpi_addr
                                                               : address);
}

/* By the object's GNU hash table: buckets, and chains whose last entry is odd. */
static const Elf64_Sym *find_definition(const struct object *object, const char *name)
{
    const uint32_t *table = dynamic_table(object->info, DT_GNU_HASH);
    if (!table)
        return NULL;
    uint32_t hash = 5381, bucket_count = table[0], first_symbol = table[1], filter_words = table[2];
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = table + 4 + 2 * (size_t)filter_words,
                   *chains = buckets + bucket_count;
    for (uint32_t i = buckets[hash % bucket_count]; i; i = chains[i - first_symbol] & 1 ? 0 : i + 1)
        if (object->symbols[i].st_shndx != SHN_UNDEF &&
            strcmp(object->names + object->symbols[i].st_name, name) == 0)
            return &object->symbols[i];
    return NULL;
}

/* A plug-in is bound to these as it loads, before even its constructors run. */
static void rewrite_definitions(const struct walk *walk, const struct object *mpi)
{
    for (const struct redirect *r = walk->redirects; r < walk->redirects + walk->count; r++) {
        const Elf64_Sym *symbol = r->name[0] == 'P' ? find_definition(mpi, r->name + 1) : NULL;
        if (symbol)
            rewrite(mpi->info, (uintptr_t)&symbol->st_value,
                    (uintptr_t)r->replacement - mpi->info->dlpi_addr, walk->state);
    }
}

static bool is_mpi_component(const struct dl_phdr_info *info)
{
    const char *name = basename(info->dlpi_name);
    return strncmp(name, "mca_", 4) == 0 || strncmp(name, "libmca_", 7) == 0;
}

static struct object describe(const struct dl_phdr_info *info)
{
    return (struct object){info, dynamic_table(info, DT_SYMTAB), dynamic_table(info, DT_STRTAB)};
}

static void rewrite_calls(const struct walk *walk, const struct object *object)
{
    const struct dl_phdr_info *info = object->info;
    rewrite_table(walk, object, dynamic_table(info, DT_JMPREL), dynamic_value(info, DT_PLTRELSZ));
    rewrite_table(walk, object, dynamic_table(info, DT_RELA), dynamic_value(info, DT_RELASZ));
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct walk *walk = context;
    struct object object = describe(info);
    if (!object.symbols || !object.names || find_segment(info, PT_LOAD, (uintptr_t)visit_object) ||
        is_mpi_component(info))
        return 0;
    if (find_segment(info, PT_LOAD, walk->inside_mpi))
        rewrite_definitions(walk, &object);
    else
        rewrite_calls(walk, &object);
    return 0;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

bool redirect_calls(const struct redirect *redirects, size_t count, struct redirection *state)
{
    unsigned long long before = state->loads;
    dl_iterate_phdr(count_loads, &state->loads);
    if (state->loads == before)
        return false;
    struct walk walk = {redirects, count, (uintptr_t)dlsym(RTLD_DEFAULT, "PMPI_Initialized"),
                        state};
    dl_iterate_phdr(visit_object, &walk);
    return true;
}

struct search {
    const char *symbol;
    uintptr_t address;
    int skipped;
    struct loaded_object *found;
};

static int match_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (search->address && !find_segment(info, PT_LOAD, search->address))
        return 0;
    struct object object = describe(info);
    if (!object.symbols || !object.names || !find_definition(&object, search->symbol) ||
        search->skipped-- > 0)
        return 0;
    *search->found = (struct loaded_object){info->dlpi_name, *info};
    return 1;
}

bool redirect_find_object(const char *symbol, const void *address, int index,
                          struct loaded_object *object)
{
    return dl_iterate_phdr(match_object,
                           &(struct search){symbol, (uintptr_t)address, index, object});
}

void redirect_calls_of(const struct loaded_object *object, const struct redirect *redirects,
                       size_t count)
{
    struct redirection state = {0};
    struct object described = describe(&object->info);
    if (described.symbols && described.names)
        rewrite_calls(&(struct walk){redirects, count, 0, &state}, &described);
}

/* The first definition is the one that counts. It may be a profiler's, which calls the next. */
void redirect_definition(const struct redirect *redirect, void *original)
{
    struct loaded_object first;
    if (!redirect_find_object(redirect->name, NULL, 0, &first))
        return;
    struct object object = describe(&first.info);
    const Elf64_Sym *symbol = find_definition(&object, redirect->name);
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    uintptr_t address = first.info.dlpi_addr + symbol->st_value;
    memcpy(original, &address, sizeof address);
    rewrite(&first.info, (uintptr_t)&symbol->st_value,
            (uintptr_t)redirect->replacement - first.info.dlpi_addr, &(struct redirection){0});
}
