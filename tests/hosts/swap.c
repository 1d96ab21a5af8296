#include "swap.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    void *real, *ours;
    int places;
} swap;

__attribute__((no_sanitize("address", "thread"))) static int look_in(struct dl_phdr_info *library,
                                                                     size_t size, void *argument)
{
    (void)size;
    swap *wanted = argument;
    uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; strstr(library->dlpi_name, "/libkerntape.") && i < library->dlpi_phnum;
         i++) {
        const ElfW(Phdr) *part = &library->dlpi_phdr[i];
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uintptr_t start = library->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        for (void **at = (void **)(start & -sizeof *at); (uintptr_t)(at + 1) <= end; at++) {
            if (*at == wanted->real &&
                mprotect((void *)((uintptr_t)at & -page), page, PROT_READ | PROT_WRITE) == 0) {
                *at = wanted->ours;
                wanted->places++;
            }
        }
    }
    return 0;
}

int swap_in_recorder(void *real, void *ours)
{
    swap wanted = {real, ours, 0};
    dl_iterate_phdr(look_in, &wanted);
    return wanted.places;
}
