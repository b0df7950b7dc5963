/* Access control lists. Every file on macOS has a name. */
#include "platform/posix/extensions.h"

#include <errno.h>
#include <stddef.h>
#include <sys/acl.h>

int open_memory_file(char path[DESCRIPTOR_PATH_BYTES]) {
    path[0] = '\0';
    return -1;
}

int open_unnamed_file(const char *folder, mode_t mode) {
    (void)folder, (void)mode;
    return -1;
}

int name_unnamed_file(int descriptor, const char *path) {
    (void)descriptor, (void)path;
    return ENOTSUP;
}

/* An empty list drops any that the file inherited from the folder. */
bool copy_access_list(int descriptor, const char *path, bool may_copy) {
    acl_t old = acl_get_file(path, ACL_TYPE_EXTENDED), empty = acl_init(0);
    bool is_copied = old && may_copy && !acl_set_fd_np(descriptor, old, ACL_TYPE_EXTENDED);
    if (empty && !is_copied)
        acl_set_fd_np(descriptor, empty, ACL_TYPE_EXTENDED);
    if (empty)
        acl_free(empty);
    if (!old)
        return true;
    acl_free(old);
    return is_copied;
}
