/* The cache of what the C compiler made, addressed by a digest of all that went in. Any number of processes may share
 * it. It never fails: what cannot be read or is damaged is a miss, and what cannot be written is not kept. */
#ifndef TENON_ARTIFACT_CACHE_H
#define TENON_ARTIFACT_CACHE_H

#include "base/file.h"
#include "base/sha256.h"

typedef struct Cache {
    Arena *arena;
    const char *folder; /* NULL if there is nowhere to put it */
    int64_t limit;      /* in bytes; beyond it, the least recently used entries are evicted */
} Cache;

/* $TENON_CACHE_DIR, or else tenon under $XDG_CACHE_HOME or ~/.cache. NULL if the environment names none of them. */
const char *cache_root(Arena *arena);
/* $TENON_CACHE_LIMIT, such as 500M. Gives the default if it is unset or invalid, and returns false if it is invalid. */
bool cache_limit(int64_t *bytes);
Cache cache_open(Arena *arena);
/* Whether another user could have put code there. Such a cache is not used. */
bool cache_is_exposed(const Cache *cache);
/* The contents last as long as the arena. */
bool cache_get(const Cache *cache, const Digest *key, Span *contents);
void cache_put(const Cache *cache, const Digest *key, Span contents);

/* Where a whole artifact is kept, or NULL if it cannot be. These have a folder and a limit of their own, and no seal,
 * since they have checksums. The call marks it as used, and trims that folder. */
const char *cache_model_path(Arena *arena, const Digest *key);

#endif
