/* Creating and listing folders. */
#include "platform/folder.h"

#include "platform/file.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0777 };

int folder_create_one(const char *path, bool is_private) {
    return mkdir(path, is_private ? S_IRWXU : FOLDER_MODE) ? errno : 0;
}

int folder_check_writable(const char *path) {
    char inside[PATH_BYTES];
    if (snprintf(inside, sizeof inside, "%s/.", path) >= PATH_BYTES)
        return ENAMETOOLONG;
    return access(inside, W_OK) ? errno : 0;
}

int folder_read(const char *path, FolderListing *listing) {
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int problem = 0;
    for (bool has_more = true; has_more && !problem;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        has_more = entry;
        problem = entry ? folder_listing_add(listing, entry->d_name) : errno;
    }
    closedir(folder);
    return problem;
}
