/* Creating and listing folders. Each function that can fail returns 0 or an errno value. */
#ifndef TENON_PLATFORM_FOLDER_H
#define TENON_PLATFORM_FOLDER_H

#include <stdbool.h>

/* Fails if it exists, or if its parent does not. */
int folder_create(const char *path);
/* Creates whichever of the folder and its ancestors are missing. A private one is open only to its owner. */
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
    int count;
} FolderListing;

/* Lists every entry but "." and "..". After a failure, the listing is empty. */
int folder_list(const char *path, FolderOrder order, FolderListing *listing);
/* Takes a FolderListing, as a `void *` so that it can be registered as a cleanup. */
void folder_listing_free(void *listing);

#endif
