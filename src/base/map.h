/* Hash maps from byte strings or pointers to pointers. They cannot be iterated, so no output depends on addresses. */
#ifndef TENON_BASE_MAP_H
#define TENON_BASE_MAP_H

#include "base/arena.h"

/* Start one as `Map map = {.arena = arena}`. Keys are copied. An absent key reads as NULL. */
typedef struct Map {
    Arena *arena;
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, const void *key, size_t length);
void map_put(Map *map, const void *key, size_t length, const void *value);
void *map_get_string(const Map *map, const char *key);
void map_put_string(Map *map, const char *key, const void *value);
void *map_get_pointer(const Map *map, const void *key);
void map_put_pointer(Map *map, const void *key, const void *value);

uint64_t hash_bytes(const void *bytes, size_t length);

#endif
