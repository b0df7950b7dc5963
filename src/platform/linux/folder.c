/* Creating and listing folders. */
#include "platform/folder.h"

#include "platform/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0777, FIRST_CAPACITY = 16 };

int folder_create(const char *path) {
    return mkdir(path, FOLDER_MODE) ? errno : 0;
}

/* Cuts `path` short to name each ancestor, and restores it. */
static int create_with_ancestors(char *path, mode_t mode) {
    if (!mkdir(path, mode) || errno == EEXIST)
        return 0;
    int problem = errno;
    char *slash = strrchr(path, '/');
    if (problem == ENOENT && slash && slash != path) {
        *slash = '\0';
        problem = create_with_ancestors(path, mode);
        *slash = '/';
        if (!problem && mkdir(path, mode) && errno != EEXIST)
            problem = errno;
    }
    return problem;
}

int folder_create_all(const char *path, bool is_private) {
    char copy[PATH_BYTES];
    if (snprintf(copy, sizeof copy, "%s", path) >= PATH_BYTES)
        return ENAMETOOLONG;
    return create_with_ancestors(copy, is_private ? S_IRWXU : FOLDER_MODE);
}

int folder_check_writable(const char *path) {
    char inside[PATH_BYTES];
    if (snprintf(inside, sizeof inside, "%s/.", path) >= PATH_BYTES)
        return ENAMETOOLONG;
    return access(inside, W_OK) ? errno : 0;
}

static int add_name(FolderListing *listing, size_t *capacity, const char *name) {
    if ((size_t)listing->count == *capacity) {
        *capacity = *capacity ? 2 * *capacity : FIRST_CAPACITY;
        char **names = (char **)realloc((void *)listing->names, *capacity * sizeof *names);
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

static int read_names(DIR *folder, FolderListing *listing) {
    for (size_t capacity = 0;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno;
        bool is_dots = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
        int problem = is_dots ? 0 : add_name(listing, &capacity, entry->d_name);
        if (problem)
            return problem;
    }
}

static int alphabetically(const void *left, const void *right) {
    return strcoll(*(char *const *)left, *(char *const *)right);
}

static int naturally(const void *left, const void *right) {
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

int folder_list(const char *path, FolderOrder order, FolderListing *listing) {
    *listing = (FolderListing){0};
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int problem = read_names(folder, listing);
    closedir(folder);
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
