/* Memory mapped from the kernel. */
#include "platform/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *memory_allocate_aligned(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment, bytes);
}

void memory_free_aligned(void *data) {
    free(data);
}

static int keep_mapping(void *mapping, char **data) {
    if (mapping == MAP_FAILED)
        return errno;
    *data = mapping;
    return 0;
}

int memory_map(size_t bytes, char **data) {
    return keep_mapping(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), data);
}

/* Maps one huge page too many, and trims both ends. */
int memory_map_huge(size_t bytes, char **data) {
    char *mapping = NULL;
    int problem = memory_map(bytes + HUGE_PAGE_BYTES, &mapping);
    if (!mapping)
        return problem;
    size_t before = -(uintptr_t)mapping % HUGE_PAGE_BYTES;
    if (before)
        munmap(mapping, before);
    munmap(mapping + before + bytes, HUGE_PAGE_BYTES - before);
    *data = mapping + before;
    memory_prefer_huge_pages(*data, bytes);
    return 0;
}

int memory_map_file(FileHandle file, size_t bytes, char **data) {
    return keep_mapping(mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, (int)file, 0), data);
}

void memory_unmap(char *data, size_t bytes) {
    munmap(data, bytes);
}

void memory_prefer_huge_pages(char *data, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);
#else
    (void)data, (void)bytes;
#endif
}

bool memory_discard(char *data, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)data % page;
    if (bytes < before + page)
        return false;
    madvise(data + before, (bytes - before) / page * page, MADV_DONTNEED);
    return true;
}
