/* Working memory that only grows. Large blocks sit on huge pages, which spares kernels most TLB misses. */
#include "runtime/block.h"

#include "platform/memory.h"

#include <string.h>

/* More than any machine has, and far from overflowing. */
#define MAX_BYTES (sizeof(size_t) > 4 ? INT64_C(1) << 46 : INT64_C(4200000000))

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
    char *data;
    return memory_map_huge(capacity, &data) ? (Block){0} : (Block){data, capacity, true};
}

static Block allocate_on_heap(size_t bytes) {
    size_t capacity = round_up(bytes ? bytes : 1, BLOCK_ALIGNMENT);
    char *data = memory_allocate_aligned(BLOCK_ALIGNMENT, capacity);
    return (Block){data, data ? capacity : 0, false};
}

static Block allocate(size_t bytes) {
    return bytes >= MAPPED_FROM ? map_huge_pages(bytes) : allocate_on_heap(bytes);
}

bool block_reserve(Block *block, int64_t bytes, bool keep) {
    if (bytes < 0 || bytes > MAX_BYTES)
        return false;
    if (block->data && (size_t)bytes <= block->capacity)
        return true;
    if (!keep)
        block_free(block);
    /* A kept block is being appended to, so it grows geometrically. */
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

bool block_reserve_sparse(Block *block, int64_t bytes) {
    if (bytes < 0 || bytes > MAX_BYTES)
        return false;
    if (!block->data || (size_t)bytes > block->capacity) {
        block_free(block);
        *block = allocate_on_heap((size_t)bytes);
    }
    return block->data;
}

void block_free(Block *block) {
    if (block->is_mapped)
        memory_unmap(block->data, block->capacity);
    else
        memory_free_aligned(block->data);
    *block = (Block){0};
}
