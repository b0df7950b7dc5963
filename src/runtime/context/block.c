/* Working memory that only grows. Large blocks sit on huge pages, which spares kernels most TLB misses. */
#include "runtime/context/block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* More than any machine has, and far from overflowing. */
#define MAX_BYTES (INT64_C(1) << 46)

#ifdef TENON_SANITIZE
#define MAPPED_FROM ((size_t)1 << 30) /* the sanitizer sees overruns only on the heap */
#else
#define MAPPED_FROM ((size_t)HUGE_PAGE_BYTES / 4)
#endif

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

static Block map_huge_pages(size_t bytes) {
    size_t capacity = round_up(bytes, HUGE_PAGE_BYTES);
    char *mapping = mmap(NULL, capacity + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return (Block){0};
    size_t before = round_up((uintptr_t)mapping, HUGE_PAGE_BYTES) - (uintptr_t)mapping;
    if (before)
        munmap(mapping, before);
    munmap(mapping + before + capacity, HUGE_PAGE_BYTES - before);
    madvise(mapping + before, capacity, MADV_HUGEPAGE);
    return (Block){mapping + before, capacity};
}

static Block allocate(size_t bytes) {
    size_t capacity = round_up(bytes ? bytes : 1, BLOCK_ALIGNMENT);
    if (capacity >= MAPPED_FROM)
        return map_huge_pages(capacity);
    char *data = aligned_alloc(BLOCK_ALIGNMENT, capacity);
    return (Block){data, data ? capacity : 0};
}

bool block_reserve(Block *block, int64_t bytes, bool keep) {
    if (bytes < 0 || bytes > MAX_BYTES)
        return false;
    if (block->data && (size_t)bytes <= block->capacity)
        return true;
    if (!keep)
        block_free(block);
    /* A kept block is being appended to, so it grows by a factor. */
    size_t ample = block->capacity + block->capacity / 2;
    Block grown = allocate((size_t)bytes > ample ? (size_t)bytes : ample);
    if (!grown.data)
        return false;
    if (block->data)
        memcpy(grown.data, block->data, block->capacity);
    block_free(block);
    *block = grown;
    return true;
}

void block_free(Block *block) {
    if (block->capacity >= MAPPED_FROM)
        munmap(block->data, block->capacity);
    else
        free(block->data);
    *block = (Block){0};
}
