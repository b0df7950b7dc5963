/* The parts of platform/folder.h that are the same on every system. */
#include "platform/folder.h"

#include "platform/file.h"
#include "platform/path.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

/* Cuts `path` short to name each ancestor, and restores it. */
static int create_with_ancestors(char *path, bool is_private) {
    int problem = folder_create_one(path, is_private);
    size_t parent = (size_t)(path_name(path) - path);
    if (problem == ENOENT && parent > 1) {
        path[parent - 1] = '\0';
        problem = create_with_ancestors(path, is_private);
        path[parent - 1] = '/';
        problem = problem ? problem : folder_create_one(path, is_private);
    }
    return problem == EEXIST ? 0 : problem;
}

int folder_create_all(const char *path, bool is_private) {
    char copy[PATH_BYTES];
    if (snprintf(copy, sizeof copy, "%s", path) >= PATH_BYTES)
        return ENAMETOOLONG;
    return create_with_ancestors(copy, is_private);
}

int folder_listing_add(FolderListing *listing, const char *name) {
    if (!strcmp(name, ".") || !strcmp(name, ".."))
        return 0;
    if (listing->count == listing->capacity) {
        listing->capacity = listing->capacity ? 2 * listing->capacity : FIRST_CAPACITY;
        char **names = (char **)realloc((void *)listing->names, (size_t)listing->capacity * sizeof *names);
        if (!names)
            return ENOMEM;
        listing->names = names;
    }
    char *copy = strdup(name);
    if (!copy)
        return ENOMEM;
    listing->names[listing->count++] = copy;
    return 0;
}

static int alphabetically(const void *left, const void *right) {
    return strcoll(*(char *const *)left, *(char *const *)right);
}

/* Where both have digits at the first difference, the longer run is the larger number. */
static int naturally(const void *left, const void *right) {
    static const char digits[] = "0123456789";
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    while (*a && *b) {
        size_t a_run = strspn(a, digits), b_run = strspn(b, digits), length = a_run ? a_run : 1;
        if (a_run && b_run && a_run != b_run)
            return a_run < b_run ? -1 : 1;
        if (strncmp(a, b, length) != 0)
            break;
        a += length;
        b += length;
    }
    return strcmp(a, b);
}

int folder_list(const char *path, FolderOrder order, FolderListing *listing) {
    *listing = (FolderListing){0};
    int problem = folder_read(path, listing);
    if (problem)
        folder_listing_free(listing);
    else if (listing->count && order != FOLDER_UNSORTED)
        qsort((void *)listing->names, (size_t)listing->count, sizeof *listing->names,
              order == FOLDER_NATURAL ? naturally : alphabetically);
    return problem;
}

void folder_listing_free(void *listing) {
    FolderListing *freed = listing;
    for (int i = 0; i < freed->count; i++)
        free(freed->names[i]);
    free((void *)freed->names);
    *freed = (FolderListing){0};
}
