/* Pages of the module's one memory. It never shrinks, so pages that are given back are kept for the next request. */
#include "platform/memory.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 1 << 16 };

/* At the start of the free pages that it describes. The list is in the order of addresses, and no two runs touch. */
typedef struct FreeRun {
    struct FreeRun *next;
    size_t pages;
} FreeRun;

static FreeRun *free_runs;

void *memory_allocate_aligned(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment, bytes);
}

void memory_free_aligned(void *data) {
    free(data);
}

static size_t pages_of(size_t bytes) {
    return (bytes - 1) / PAGE_BYTES + 1;
}

static char *end_of(FreeRun *run) {
    return (char *)run + run->pages * PAGE_BYTES;
}

/* First fit, from the end of a run. */
int memory_map(size_t bytes, char **data) {
    size_t pages = pages_of(bytes);
    for (FreeRun **link = &free_runs, *run; (run = *link); link = &run->next) {
        if (run->pages < pages)
            continue;
        run->pages -= pages;
        if (!run->pages)
            *link = run->next;
        *data = memset(end_of(run), 0, bytes);
        return 0;
    }
    size_t first = __builtin_wasm_memory_grow(0, pages);
    if (first == SIZE_MAX)
        return ENOMEM;
    *data = (char *)(first * PAGE_BYTES); /* NOLINT(performance-no-int-to-ptr) */
    return 0;
}

int memory_map_huge(size_t bytes, char **data) {
    return memory_map(bytes, data);
}

static void join_next(FreeRun *run) {
    if (run && run->next && end_of(run) == (char *)run->next)
        *run = (FreeRun){run->next->next, run->pages + run->next->pages};
}

void memory_unmap(char *data, size_t bytes) {
    FreeRun *freed = (FreeRun *)data, *before = NULL, **link = &free_runs;
    for (; *link && *link < freed; link = &before->next)
        before = *link;
    *freed = (FreeRun){*link, pages_of(bytes)};
    *link = freed;
    join_next(freed);
    join_next(before);
}
