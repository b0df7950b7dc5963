/* Finds the weights that belong to a graph, by the names that MXNet gives a checkpoint's files. */
#include "base/file.h"
#include "import/mxnet/mxnet.h"
#include "platform/path.h"

#include <stdlib.h>
#include <string.h>

static size_t without_suffix(const char *text, size_t length, const char *suffix) {
    size_t size = strlen(suffix);
    return length >= size && !strncasecmp(text + length - size, suffix, size) ? length - size : length;
}

const char *mxnet_prefix(Arena *arena, const char *path) {
    return arena_string(arena, path, without_suffix(path, without_suffix(path, strlen(path), ".json"), "-symbol"));
}

enum { NO_CHECKPOINT = -2, NO_EPOCH = -1 };

static long long epoch_of(const char *file, const char *prefix) {
    size_t length = strlen(prefix);
    if (strncmp(file, prefix, length) != 0)
        return NO_CHECKPOINT;
    const char *rest = file + length;
    size_t digits = rest[0] == '-' ? strspn(rest + 1, "0123456789") : 0;
    if (strcasecmp(digits ? rest + 1 + digits : rest, ".params") != 0)
        return NO_CHECKPOINT;
    return digits ? strtoll(rest + 1, NULL, 10) : NO_EPOCH;
}

const char *mxnet_find_params(Arena *arena, const char *path, int *choices) {
    const char *prefix = mxnet_prefix(arena, path), *best = NULL;
    const char *name = path_name(prefix), *folder = arena_string(arena, prefix, (size_t)(name - prefix));
    FolderListing listing = files_in_folder(arena, *folder ? folder : ".");
    *choices = 0;
    long long latest = NO_CHECKPOINT;
    for (int i = 0; i < listing.count; i++) {
        long long epoch = epoch_of(listing.names[i], name);
        if (epoch == NO_CHECKPOINT)
            continue;
        ++*choices;
        /* Names break ties, so that the order of the listing does not. */
        if (!best || epoch > latest || (epoch == latest && strcmp(listing.names[i], best) < 0)) {
            latest = epoch;
            best = listing.names[i];
        }
    }
    return best ? arena_format(arena, "%s%s", folder, best) : NULL;
}
