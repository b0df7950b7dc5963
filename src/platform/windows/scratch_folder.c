/* Private temporary folders. One that is in use is held open so that it cannot be removed. Any other was left by a
 * process that was interrupted, and the next sweep removes it. */
#include "platform/scratch_folder.h"

#include "platform/entropy.h"
#include "platform/folder.h"
#include "platform/windows/win32.h"

#include <inttypes.h>

#define PREFIX "tenon-scratch-"

enum { RANDOM_DIGITS = 16, MOST_TRIES = 16, MOST_DEPTH = 8 };

/* A link is removed, and not followed. */
static void remove_tree(const char *path, int depth) {
    FileInfo info;
    FolderListing listing = {0};
    char inside[PATH_BYTES];
    WidePath wide;
    if (!file_entry_info(path, &info) && info.kind == FILE_KIND_FOLDER && depth < MOST_DEPTH)
        folder_list(path, FOLDER_UNSORTED, &listing);
    for (int i = 0; i < listing.count; i++)
        if (snprintf(inside, sizeof inside, "%s/%s", path, listing.names[i]) < PATH_BYTES)
            remove_tree(inside, depth + 1);
    folder_listing_free(&listing);
    if (!path_widen(path, &wide) && !DeleteFileW(wide.text))
        RemoveDirectoryW(wide.text);
}

static int make_held(ScratchFolder *scratch, const char *parent) {
    HANDLE handle;
    if (snprintf(scratch->path, PATH_BYTES, "%s/" PREFIX "%0*" PRIx64, parent, RANDOM_DIGITS, entropy_seed(scratch)) >=
        PATH_BYTES)
        return ENAMETOOLONG;
    int problem = folder_create_one(scratch->path, true);
    problem =
        problem ? problem
                : open_path(scratch->path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, OPEN_EXISTING, 0, &handle);
    if (problem)
        return problem;
    scratch->lock = (FileHandle)handle;
    scratch->owner = (int)GetCurrentProcessId();
    return 0;
}

/* A sweep may find a folder before it is held. */
int scratch_folder_create(ScratchFolder *scratch, const char *parent) {
    char absolute[PATH_BYTES];
    int problem = file_resolve(parent, absolute);
    if (problem)
        return problem;
    for (int tries = 0; tries < MOST_TRIES && !scratch->owner; tries++)
        problem = make_held(scratch, absolute);
    return problem;
}

void scratch_folder_remove(ScratchFolder *scratch) {
    if (!scratch->owner)
        return;
    scratch->owner = 0;
    file_close(scratch->lock);
    remove_tree(scratch->path, 0);
}

void scratch_folder_sweep(void) {
    FolderListing listing;
    folder_list(file_temporary_folder(), FOLDER_UNSORTED, &listing);
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.names[i];
        char path[PATH_BYTES];
        HANDLE handle;
        if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 || strlen(name) != strlen(PREFIX) + RANDOM_DIGITS ||
            strspn(name + strlen(PREFIX), "0123456789abcdef") != RANDOM_DIGITS ||
            snprintf(path, sizeof path, "%s/%s", file_temporary_folder(), name) >= PATH_BYTES ||
            open_path(path, DELETE, SHARE_ALL, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, &handle))
            continue;
        remove_tree(path, 0);
        CloseHandle(handle);
    }
    folder_listing_free(&listing);
}
