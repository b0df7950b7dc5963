/* Hash maps with open addressing. */
#include "base/map.h"

#include <string.h>

typedef struct MapEntry {
    uint64_t hash;
    const void *key; /* NULL in an empty entry */
    size_t length;
    const void *value;
} MapEntry;

uint64_t hash_bytes(const void *bytes, size_t length) {
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        if (length - at >= 8)
            memcpy(&word, (const char *)bytes + at, 8);
        else
            memcpy(&word, (const char *)bytes + at, length - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

static MapEntry *find(const Map *map, uint64_t hash, const void *key, size_t length) {
    for (size_t at = hash;; at++) {
        MapEntry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->length == length && (!length || !memcmp(entry->key, key, length))))
            return entry;
    }
}

static void grow(Map *map) {
    Map old = *map;
    map->entries = ARENA_ARRAY(map->arena, MapEntry, old.capacity ? old.capacity * 2 : 16);
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    for (size_t i = 0; i < old.capacity; i++) {
        const MapEntry *entry = &old.entries[i];
        if (entry->key)
            *find(map, entry->hash, entry->key, entry->length) = *entry;
    }
}

void *map_get(const Map *map, const void *key, size_t length) {
    return map->count ? (void *)find(map, hash_bytes(key, length), key, length)->value : NULL;
}

void map_put(Map *map, const void *key, size_t length, const void *value) {
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    uint64_t hash = hash_bytes(key, length);
    MapEntry *entry = find(map, hash, key, length);
    if (!entry->key) {
        *entry = (MapEntry){hash, arena_copy(map->arena, key, length), length, NULL};
        map->count++;
    }
    entry->value = value;
}

void *map_get_string(const Map *map, const char *key) {
    return map_get(map, key, strlen(key));
}

void map_put_string(Map *map, const char *key, const void *value) {
    map_put(map, key, strlen(key), value);
}

void *map_get_pointer(const Map *map, const void *key) {
    return map_get(map, (const void *)&key, sizeof key);
}

void map_put_pointer(Map *map, const void *key, const void *value) {
    map_put(map, (const void *)&key, sizeof key, value);
}
