/* Creating and listing folders. Each function that can fail returns 0 or an errno value. */
#ifndef TENON_PLATFORM_FOLDER_H
#define TENON_PLATFORM_FOLDER_H

#include <stdbool.h>

/* Fails if it exists, or if its parent does not. A private one is open only to its owner. */
int folder_create_one(const char *path, bool is_private);
/* Creates whichever of the folder and its ancestors are missing. */
int folder_create_all(const char *path, bool is_private);
/* Fails unless it is a folder that this user can write to. */
int folder_check_writable(const char *path);

typedef enum {
    FOLDER_UNSORTED,
    FOLDER_ALPHABETICAL,
    FOLDER_NATURAL, /* runs of digits compare as numbers, so "set_2" comes before "set_10" */
} FolderOrder;

/* A zeroed one is empty. */
typedef struct FolderListing {
    char **names;
    int count, capacity;
} FolderListing;

/* Lists every entry but "." and "..". After a failure, the listing is empty. */
int folder_list(const char *path, FolderOrder order, FolderListing *listing);
/* Takes a FolderListing, as a `void *` so that it can be registered as a cleanup. */
void folder_listing_free(void *listing);

/* For folder_list: each system's folder_read adds every entry. */
int folder_read(const char *path, FolderListing *listing);
int folder_listing_add(FolderListing *listing, const char *name);

#endif
