/* The cache of what the C compiler made.
 *
 * An entry is the file FOLDER/XX/KEY, where XX starts the key in hexadecimal. It holds its contents and then a seal,
 * the digest of key and contents.
 *
 * Trimming walks the whole cache, so a write does it only with a chance in proportion to its size. It leaves an eighth
 * of the limit free, and is expected sixteen times while that fills: once in ten million times, the cache passes its
 * limit for a while. */
#include "artifact/cache.h"

#include "runtime/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_FOLDER "objects-1"
enum { SHARDS = 256, NAME_LENGTH = 2 * sizeof(Digest) };
enum { DEFAULT_LIMIT = 1 << 30, SLACK_FRACTION = 8, TRIMS_PER_SLACK = 16 };

const char *cache_root(Arena *arena) {
    const char *own = getenv("TENON_CACHE_DIR"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own)
        return own;
    if (shared && *shared == '/')
        return arena_format(arena, "%s/tenon", shared);
    return home && *home == '/' ? arena_format(arena, "%s/.cache/tenon", home) : NULL;
}

bool cache_limit(int64_t *bytes) {
    static const char units[] = "KMGT";
    const char *text = getenv("TENON_CACHE_LIMIT");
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
    struct stat status;
    return !stat(cache->folder, &status) &&
           ((status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & (S_IWGRP | S_IWOTH)));
}

int make_folders(Arena *arena, const char *path, unsigned mode) {
    if (!mkdir(path, mode) || errno == EEXIST)
        return 0;
    int problem = errno;
    const char *slash = strrchr(path, '/');
    if (problem == ENOENT && slash && slash != path) {
        problem = make_folders(arena, arena_string(arena, path, (size_t)(slash - path)), mode);
        if (!problem && mkdir(path, mode) && errno != EEXIST)
            problem = errno;
    }
    return problem;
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
    utimensat(AT_FDCWD, place.path, NULL, 0);
    *contents = entry;
    return true;
}

typedef struct Entry {
    const char *path;
    int64_t bytes;
    struct timespec used;
} Entry;

typedef LIST(Entry) Entries;

static void close_folder(void *folder) {
    if (*(DIR **)folder)
        closedir(*(DIR **)folder);
}

/* Any file counts, so what a killed process left under a temporary name goes in its turn. */
static void list_shard(Arena *arena, const char *path, Entries *entries) {
    DIR **shard = ARENA_NEW(arena, DIR *);
    arena_defer(arena, close_folder, (void *)shard);
    *shard = opendir(path);
    for (const struct dirent *file; *shard && (file = readdir(*shard));) {
        struct stat status;
        if (!fstatat(dirfd(*shard), file->d_name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode))
            LIST_PUSH(arena, *entries,
                      (Entry){arena_format(arena, "%s/%s", path, file->d_name), status.st_size, status.st_mtim});
    }
    close_folder((void *)shard);
    *shard = NULL;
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
            unlink(entries.at[i].path);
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
    if (make_folders(cache->arena, place.shard, S_IRWXU) || replacement_begin(&entry, place.path))
        return;
    if (file_write_at(entry.descriptor, contents.data, contents.size, 0) ||
        file_write_at(entry.descriptor, &seal, sizeof seal, (int64_t)contents.size))
        replacement_abandon(&entry);
    else if (!replacement_commit(&entry) && is_time_to_trim(cache, &seal, bytes))
        trim(cache);
}
