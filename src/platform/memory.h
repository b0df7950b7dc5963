/* Memory mapped from the operating system. Each function that returns an int returns 0 or an errno value. */
#ifndef TENON_PLATFORM_MEMORY_H
#define TENON_PLATFORM_MEMORY_H

#include "platform/file.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* As aligned_alloc, which some systems lack because their `free` could not release it. */
void *memory_allocate_aligned(size_t alignment, size_t bytes);
void memory_free_aligned(void *data);

/* Maps `bytes`, which must not be 0, of zeroed and writable memory. */
int memory_map(size_t bytes, char **data);
/* The same, aligned to a huge page and backed by huge pages if possible. `bytes` is a multiple of HUGE_PAGE_BYTES. */
int memory_map_huge(size_t bytes, char **data);
/* Maps the start of a file, read-only. The file may then be closed. */
int memory_map_file(FileHandle file, size_t bytes, char **data);
void memory_unmap(char *data, size_t bytes);

/* A hint that a whole mapping should be backed by huge pages. */
void memory_prefer_huge_pages(char *data, size_t bytes);
/* Gives back the pages that lie wholly within a range from memory_map. They stay mapped, but lose their contents.
 * Returns false if there are none. */
bool memory_discard(char *data, size_t bytes);

#endif
