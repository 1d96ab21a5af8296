#include "record/symbols.h"

#include <link.h>
#include <stdint.h>
#include <string.h>

#include "record/fork_guard.h"

enum { VERSION_INDEX = 0x7fff };

typedef struct {
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *hash;
    const ElfW(Half) * versions;
    const char *version_definitions;
    const char *soname;
} tables;

typedef struct {
    const char *name, *version, *soname;
    const void *beside; /* if not NULL, only the library that holds it is searched */
    unsigned type;
    kt_symbol found;
} search;

/* The loader has turned some of these offsets into addresses, and which ones varies. */
static const void *address_in(const struct dl_phdr_info *library, uintptr_t place)
{
    return (const void *)(place < library->dlpi_addr ? library->dlpi_addr + place : place);
}

static tables tables_of(const struct dl_phdr_info *library, const ElfW(Dyn) * entry)
{
    tables found = {0};
    size_t soname = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        const void *address = address_in(library, entry->d_un.d_ptr);
        found.symbols = entry->d_tag == DT_SYMTAB ? address : found.symbols;
        found.strings = entry->d_tag == DT_STRTAB ? address : found.strings;
        found.gnu_hash = entry->d_tag == DT_GNU_HASH ? address : found.gnu_hash;
        found.hash = entry->d_tag == DT_HASH ? address : found.hash;
        found.versions = entry->d_tag == DT_VERSYM ? address : found.versions;
        found.version_definitions = entry->d_tag == DT_VERDEF ? address : found.version_definitions;
        soname = entry->d_tag == DT_SONAME ? entry->d_un.d_val : soname;
    }
    found.soname = found.strings ? found.strings + soname : "";
    return found;
}

/* A definition with no version serves a caller that asks for any. */
static bool has_version(const tables *in, uint32_t index, const char *version)
{
    unsigned number = in->versions ? in->versions[index] & VERSION_INDEX : VER_NDX_GLOBAL;
    if (!version || number <= VER_NDX_GLOBAL)
        return true;
    for (const char *at = in->version_definitions; at;) {
        const ElfW(Verdef) *definition = (const void *)at;
        const ElfW(Verdaux) *named = (const void *)(at + definition->vd_aux);
        if (definition->vd_ndx == number)
            return strcmp(in->strings + named->vda_name, version) == 0;
        at = definition->vd_next ? at + definition->vd_next : NULL;
    }
    return false;
}

static bool matches(const tables *in, uint32_t index, const search *wanted)
{
    const ElfW(Sym) *symbol = &in->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && !strcmp(in->strings + symbol->st_name, wanted->name) &&
           has_version(in, index, wanted->version);
}

static uint32_t find_by_gnu_hash(const tables *in, const search *wanted)
{
    uint32_t hash = 5381, bucket_count = in->gnu_hash[0], first = in->gnu_hash[1];
    for (const char *at = wanted->name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = in->gnu_hash + 4 + in->gnu_hash[2] * sizeof(uintptr_t) / 4;
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (matches(in, index, wanted))
            return index;
        if (chains[index - first] & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_hash(const tables *in, const search *wanted)
{
    uint32_t hash = 0, bucket_count = in->hash[0];
    for (const char *at = wanted->name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
    }
    const uint32_t *buckets = in->hash + 2, *chains = buckets + bucket_count;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !matches(in, index, wanted))
        index = chains[index];
    return index;
}

bool kt_symbol_within(const struct dl_phdr_info *library, const void *address)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        if (part->p_type == PT_LOAD &&
            (uintptr_t)address - library->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

static int look_in(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    search *wanted = argument;
    if (wanted->beside && !kt_symbol_within(library, wanted->beside))
        return 0;
    const ElfW(Dyn) *dynamic = NULL;
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic = (const void *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    if (!dynamic || dynamic == _DYNAMIC)
        return 0;
    const tables in = tables_of(library, dynamic);
    if (!in.symbols || !in.strings || (wanted->soname && strcmp(in.soname, wanted->soname) != 0))
        return 0;
    uint32_t index = in.gnu_hash ? find_by_gnu_hash(&in, wanted)
                     : in.hash   ? find_by_hash(&in, wanted)
                                 : 0;
    if (index && !wanted->found.count++ &&
        ELF64_ST_TYPE(in.symbols[index].st_info) == wanted->type) {
        wanted->found.address = (void *)(library->dlpi_addr + in.symbols[index].st_value);
        wanted->found.library = library->dlpi_name;
    }
    return 0;
}

kt_symbol kt_symbol_find(const char *name, const char *version, const char *soname)
{
    search wanted = {.name = name, .version = version, .soname = soname, .type = STT_FUNC};
    kt_fork_guard_walk(look_in, &wanted);
    return wanted.found;
}

void *kt_symbol_beside(const void *address, const char *name)
{
    search wanted = {.name = name, .beside = address, .type = STT_FUNC};
    if (address)
        kt_fork_guard_walk(look_in, &wanted);
    return wanted.found.address;
}

void *kt_symbol_data(const char *name)
{
    search wanted = {.name = name, .type = STT_OBJECT};
    kt_fork_guard_walk(look_in, &wanted);
    return wanted.found.address;
}
