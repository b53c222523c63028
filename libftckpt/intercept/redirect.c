#include "libftckpt/intercept/redirect.h"

#include <dlfcn.h>
#include <link.h>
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

static bool segment_has(const struct dl_phdr_info *info, Elf64_Word type, uintptr_t address)
{
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == type &&
            address - (info->dlpi_addr + info->dlpi_phdr[i].p_vaddr) < info->dlpi_phdr[i].p_memsz)
            return true;
    return false;
}

/* The linker keeps the pages that lie wholly before the end of this segment read-only. */
static bool is_read_only(const struct dl_phdr_info *info, uintptr_t address, uintptr_t page_bytes)
{
    return segment_has(info, PT_GNU_RELRO, address) &&
           segment_has(info, PT_GNU_RELRO, address | (page_bytes - 1));
}

static void name_object(const struct dl_phdr_info *info, char name[OBJECT_NAME_SIZE])
{
    snprintf(name, OBJECT_NAME_SIZE, "%s",
             *info->dlpi_name ? basename(info->dlpi_name) : "the program");
}

static void rewrite(const struct dl_phdr_info *info, uintptr_t address, void (*replacement)(void),
                    struct redirection *state)
{
    if (memcmp((void *)address, &replacement, sizeof replacement) == 0)
        return;
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    void *page = (void *)(address & ~(page_bytes - 1));
    bool read_only = is_read_only(info, address, page_bytes);
    if (read_only && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) < 0) {
        name_object(info, state->refused);
        return;
    }
    memcpy((void *)address, &replacement, sizeof replacement);
    if (read_only)
        mprotect(page, page_bytes, PROT_READ);
    state->rewritten++;
    name_object(info, state->latest);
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
static bool is_redirected(const char *called, const char *name)
{
    return strcmp(called, name) == 0 || (name[0] == 'P' && strcmp(called, name + 1) == 0 &&
                                         dlsym(RTLD_DEFAULT, called) == dlsym(RTLD_DEFAULT, name));
}

static void rewrite_table(const struct walk *walk, const struct object *object,
                          const Elf64_Rela *table, size_t bytes)
{
    for (size_t i = 0; table && i < bytes / sizeof *table; i++) {
        if (!is_call_slot(&table[i]))
            continue;
        const char *called = object->names + object->symbols[ELF64_R_SYM(table[i].r_info)].st_name;
        /* Of the long table, most symbols need no look. */
        if (walk->count > 1 && strncmp(called + (called[0] == 'P'), "MPI_", 4) != 0)
            continue;
        for (size_t r = 0; r < walk->count; r++)
            if (is_redirected(called, walk->redirects[r].name))
                rewrite(object->info, object->info->dlpi_addr + table[i].r_offset,
                        walk->redirects[r].replacement, walk->state);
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

static bool is_part_of_mpi(const struct dl_phdr_info *info, uintptr_t inside_mpi)
{
    const char *name = basename(info->dlpi_name);
    return segment_has(info, PT_LOAD, inside_mpi) || strncmp(name, "mca_", 4) == 0 ||
           strncmp(name, "libmca_", 7) == 0;
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct walk *walk = context;
    struct object object = {info, dynamic_table(info, DT_SYMTAB), dynamic_table(info, DT_STRTAB)};
    if (!object.symbols || !object.names || segment_has(info, PT_LOAD, (uintptr_t)visit_object) ||
        is_part_of_mpi(info, walk->inside_mpi))
        return 0;
    rewrite_table(walk, &object, dynamic_table(info, DT_JMPREL), dynamic_value(info, DT_PLTRELSZ));
    rewrite_table(walk, &object, dynamic_table(info, DT_RELA), dynamic_value(info, DT_RELASZ));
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
