/* The cache of what the C compiler made.
 *
 * An entry is the file FOLDER/XX/KEY, where XX starts the key in hexadecimal. It holds its contents and then a seal,
 * the digest of key and contents. Each of the 256 shards is trimmed alone, so a write never walks the whole cache. */
#include "codegen/cache.h"

#include "runtime/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_FOLDER "objects-1"
enum { LIMIT_BYTES = 1 << 30, SHARDS = 256, NAME_LENGTH = 2 * sizeof(Digest) };

const char *cache_root(Arena *arena) {
    const char *own = getenv("TENON_CACHE_DIR"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own)
        return own;
    if (shared && *shared == '/')
        return arena_format(arena, "%s/tenon", shared);
    return home && *home == '/' ? arena_format(arena, "%s/.cache/tenon", home) : NULL;
}

Cache cache_open(Arena *arena) {
    const char *root = cache_root(arena);
    return (Cache){arena, root ? arena_format(arena, "%s/" FORMAT_FOLDER, root) : NULL, LIMIT_BYTES};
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
    if (file_map(cache->arena, &ignored, place.path, &entry) != STATUS_OK || entry.size < sizeof(Digest))
        return false;
    entry.size -= sizeof(Digest);
    Digest seal = seal_of(key, entry);
    if (memcmp(&seal, entry.data + entry.size, sizeof seal))
        return false;
    utimensat(AT_FDCWD, place.path, NULL, 0);
    *contents = entry;
    return true;
}

typedef struct Survey {
    int64_t bytes;
    char oldest[NAME_LENGTH + 1]; /* empty if only the spared entry is left */
} Survey;

static bool is_earlier(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

static Survey survey_shard(DIR *shard, const char *spared) {
    Survey survey = {0};
    struct timespec earliest = {0};
    rewinddir(shard);
    for (const struct dirent *entry; (entry = readdir(shard));) {
        struct stat status;
        if (strlen(entry->d_name) != NAME_LENGTH || fstatat(dirfd(shard), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        survey.bytes += status.st_size;
        if (strcmp(entry->d_name, spared) && (!survey.oldest[0] || is_earlier(status.st_mtim, earliest))) {
            memcpy(survey.oldest, entry->d_name, NAME_LENGTH);
            earliest = status.st_mtim;
        }
    }
    return survey;
}

static void trim_shard(const Cache *cache, const Place *newest) {
    DIR *shard = opendir(newest->shard);
    if (!shard)
        return;
    Survey survey;
    do
        survey = survey_shard(shard, newest->name);
    while (survey.bytes > cache->limit / SHARDS && survey.oldest[0] && !unlinkat(dirfd(shard), survey.oldest, 0));
    closedir(shard);
}

void cache_put(const Cache *cache, const Digest *key, Span contents) {
    if (!cache->folder)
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
    else if (!replacement_commit(&entry))
        trim_shard(cache, &place);
}
