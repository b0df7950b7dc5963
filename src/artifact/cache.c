/* The cache of what the C compiler made.
 *
 * An entry is the file FOLDER/XX/KEY, where XX starts the key in hexadecimal. It holds its contents and then a seal,
 * the digest of key and contents.
 *
 * Trimming walks the whole cache, so each write triggers it with a probability proportional to the bytes written. A
 * trim leaves an eighth of the limit free, and sixteen more trims are expected while that eighth fills. The chance of
 * none, which lets the cache exceed its limit for a while, is about one in ten million. */
#include "artifact/cache.h"

#include "platform/environment.h"
#include "platform/folder.h"
#include "platform/path.h"
#include "platform/replacement.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_FOLDER "objects-1"
#define MODELS_FOLDER "models-1"
enum { SHARDS = 256, NAME_LENGTH = 2 * sizeof(Digest) };
enum { MODELS_PER_OBJECTS = 16 }; /* the ratio of their limits */
enum { DEFAULT_LIMIT = 1 << 30, SLACK_FRACTION = 8, TRIMS_PER_SLACK = 16 };

const char *cache_root(Arena *arena) {
    const char *own = environment_get("TENON_CACHE_DIR"), *shared = environment_get("XDG_CACHE_HOME"),
               *home = environment_get(HOME_VARIABLE);
    if (own && *own)
        return own;
    if (shared && path_is_absolute(shared))
        return arena_format(arena, "%s/tenon", shared);
    return home && path_is_absolute(home) ? arena_format(arena, "%s" CACHES_IN_HOME "/tenon", home) : NULL;
}

bool cache_limit(int64_t *bytes) {
    static const char units[] = "KMGT";
    const char *text = environment_get("TENON_CACHE_LIMIT");
    *bytes = DEFAULT_LIMIT;
    if (!text || !*text)
        return true;
    char *end;
    long long number = strtoll(text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (end == text || (*end && !unit) || number < 0 || number > INT64_MAX >> shift)
        return false;
    *bytes = number << shift;
    return true;
}

Cache cache_open(Arena *arena) {
    int64_t limit;
    cache_limit(&limit);
    const char *root = cache_root(arena);
    return (Cache){arena, root ? arena_format(arena, "%s/" FORMAT_FOLDER, root) : NULL, limit};
}

bool cache_is_exposed(const Cache *cache) {
    FileInfo info;
    return !file_info(cache->folder, &info) && info.is_exposed;
}

typedef struct Place {
    char name[NAME_LENGTH + 1];
    const char *shard, *path;
} Place;

static Place place_of(const Cache *cache, const Digest *key) {
    Place place;
    for (size_t i = 0; i < sizeof key->bytes; i++)
        snprintf(place.name + 2 * i, 3, "%02x", key->bytes[i]);
    place.shard = arena_format(cache->arena, "%s/%.2s", cache->folder, place.name);
    place.path = arena_format(cache->arena, "%s/%s", place.shard, place.name);
    return place;
}

static Digest seal_of(const Digest *key, Span contents) {
    Sha256 hash = sha256_begin();
    sha256_add(&hash, key, sizeof *key);
    sha256_add(&hash, contents.data, contents.size);
    return sha256_end(&hash);
}

bool cache_get(const Cache *cache, const Digest *key, Span *contents) {
    if (!cache->folder)
        return false;
    Place place = place_of(cache, key);
    Diagnostic ignored;
    Span entry;
    if (file_map(cache->arena, &ignored, place.path, &entry) != STATUS_OK || entry.size < sizeof(Digest) ||
        cache_is_exposed(cache))
        return false;
    entry.size -= sizeof(Digest);
    Digest seal = seal_of(key, entry);
    if (memcmp(&seal, entry.data + entry.size, sizeof seal))
        return false;
    file_touch(place.path);
    *contents = entry;
    return true;
}

typedef struct Entry {
    const char *path;
    int64_t bytes;
    struct timespec used;
} Entry;

typedef LIST(Entry) Entries;

/* Every regular file counts, so a temporary file that a killed process left is evicted like any entry. */
static void list_shard(Arena *arena, const char *shard, Entries *entries) {
    FolderListing listing = files_in_folder(arena, shard);
    for (int i = 0; i < listing.count; i++) {
        const char *path = arena_format(arena, "%s/%s", shard, listing.names[i]);
        FileInfo info;
        if (!file_entry_info(path, &info) && info.kind == FILE_KIND_REGULAR)
            LIST_PUSH(arena, *entries, (Entry){path, info.bytes, info.modified});
    }
}

static int by_latest_use(const void *left, const void *right) {
    struct timespec a = ((const Entry *)left)->used, b = ((const Entry *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec)
                                : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

static int64_t kept_bytes(const Cache *cache) {
    return cache->limit - cache->limit / SLACK_FRACTION;
}

static void trim(const Cache *cache) {
    Arena *arena = arena_create_scratch(cache->arena);
    Entries entries = {0};
    for (int shard = 0; shard < SHARDS; shard++)
        list_shard(arena, arena_format(arena, "%s/%02x", cache->folder, shard), &entries);
    if (entries.count)
        qsort(entries.at, (size_t)entries.count, sizeof(Entry), by_latest_use);
    int64_t room = kept_bytes(cache);
    for (int i = 0; i < entries.count; i++)
        if ((room -= entries.at[i].bytes) < 0)
            file_remove(entries.at[i].path);
    arena_free(arena);
}

/* The seal is as good as a random number, and needs no counter that processes would have to share. */
static bool is_time_to_trim(const Cache *cache, const Digest *seal, int64_t bytes) {
    uint64_t draw;
    memcpy(&draw, seal->bytes, sizeof draw);
    return (int64_t)(draw % (uint64_t)(cache->limit / SLACK_FRACTION / TRIMS_PER_SLACK + 1)) < bytes;
}

void cache_put(const Cache *cache, const Digest *key, Span contents) {
    int64_t bytes = (int64_t)(contents.size + sizeof(Digest));
    if (!cache->folder || bytes > kept_bytes(cache) || cache_is_exposed(cache))
        return;
    Place place = place_of(cache, key);
    Digest seal = seal_of(key, contents);
    Replacement entry;
    /* The cache holds code that will be run, so it is the user's alone. */
    if (folder_create_all(place.shard, true) || replacement_begin(&entry, place.path))
        return;
    if (file_write_at(entry.file, contents.data, contents.size, 0) ||
        file_write_at(entry.file, &seal, sizeof seal, (int64_t)contents.size))
        replacement_abandon(&entry);
    else if (!replacement_commit(&entry) && is_time_to_trim(cache, &seal, bytes))
        trim(cache);
}

const char *cache_model_path(Arena *arena, const Digest *key) {
    Cache cache = cache_open(arena);
    if (!cache.folder || !cache.limit)
        return NULL;
    cache.folder = arena_format(arena, "%s/" MODELS_FOLDER, cache_root(arena));
    cache.limit = cache.limit > INT64_MAX / MODELS_PER_OBJECTS ? INT64_MAX : cache.limit * MODELS_PER_OBJECTS;
    Place place = place_of(&cache, key);
    if (cache_is_exposed(&cache) || folder_create_all(place.shard, true))
        return NULL;
    file_touch(place.path);
    trim(&cache);
    return place.path;
}
