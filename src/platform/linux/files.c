/* Files that have no name, and access control lists. */
#include "platform/posix/extensions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

enum { ACCESS_LIST_BYTES = 4096 };

/* The path has the process id, because a debugger would resolve /proc/self to its own process. */
int open_memory_file(char path[DESCRIPTOR_PATH_BYTES]) {
    char process[24] = {0};
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        return -1;
    int descriptor = memfd_create("tenon-model", MFD_CLOEXEC);
    snprintf(path, DESCRIPTOR_PATH_BYTES, "/proc/%s/fd/%d", process, descriptor);
    return descriptor;
}

typedef struct DescriptorPath {
    char text[DESCRIPTOR_PATH_BYTES];
} DescriptorPath;

static DescriptorPath descriptor_path(int descriptor) {
    DescriptorPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

int open_unnamed_file(const char *folder, mode_t mode) {
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (descriptor < 0 || !access(descriptor_path(descriptor).text, F_OK))
        return descriptor;
    close(descriptor); /* without /proc it could never be given a name */
    return -1;
}

int name_unnamed_file(int descriptor, const char *path) {
    return linkat(AT_FDCWD, descriptor_path(descriptor).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) ? errno : 0;
}

bool copy_access_list(int descriptor, const char *path, bool may_copy) {
    char list[ACCESS_LIST_BYTES];
    ssize_t bytes = getxattr(path, ACCESS_LIST, list, sizeof list);
    bool has_list = bytes >= 0 || errno == ERANGE;
    fremovexattr(descriptor, ACCESS_LIST); /* drop any that it inherited from the folder */
    return !has_list || (may_copy && bytes >= 0 && !fsetxattr(descriptor, ACCESS_LIST, list, (size_t)bytes, 0));
}
