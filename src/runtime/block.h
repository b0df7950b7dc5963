/* Working memory that only grows. */
#ifndef TENON_RUNTIME_BLOCK_H
#define TENON_RUNTIME_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BLOCK_ALIGNMENT = 64 };

/* A zeroed Block is empty and ready. */
typedef struct Block {
    char *data;
    size_t capacity;
    bool is_mapped;
} Block;

/* Makes `data` point to at least `bytes`, even if that is 0. Growing loses the contents, unless `keep` is set. Returns
 * false if memory has run out. */
bool block_reserve(Block *block, int64_t bytes, bool keep);
/* The same for a block that is filled little by little. It loses its contents, and only the pages in use take memory.
 */
bool block_reserve_sparse(Block *block, int64_t bytes);
void block_free(Block *block);

#endif
