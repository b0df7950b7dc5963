/* Replacing a file atomically, by renaming a new one over it. */
#include "platform/replacement.h"

#include "platform/posix/extensions.h"
#include "platform/posix/regular.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_MODE = 0666 };

/* Leaves `status` alone if there is no file yet. */
static int resolve_target(Replacement *replacement, const char *path, struct stat *status) {
    if (!stat(path, status)) {
        int problem = require_regular(status);
        return problem ? problem : file_resolve(path, replacement->path);
    }
    if (errno != ENOENT || !*path)
        return errno;
    return snprintf(replacement->path, PATH_BYTES, "%s", path) < PATH_BYTES ? 0 : ENAMETOOLONG;
}

/* Writes the path of `name` in the target's folder. */
static int path_beside(const Replacement *replacement, const char *name, char path[PATH_BYTES]) {
    const char *slash = strrchr(replacement->path, '/');
    int length = slash ? (int)(slash + 1 - replacement->path) : 0;
    return snprintf(path, PATH_BYTES, "%.*s%s", length, replacement->path, name) < PATH_BYTES ? 0 : ENAMETOOLONG;
}

static mode_t creation_mode(const Replacement *replacement) {
    return replacement->is_private ? S_IRUSR | S_IWUSR : FILE_MODE;
}

static bool open_unnamed(Replacement *replacement) {
    char folder[PATH_BYTES];
    if (path_beside(replacement, ".", folder))
        return false;
    replacement->file = open_unnamed_file(folder, creation_mode(replacement));
    return replacement->file >= 0;
}

/* Links the open file to `path`, or creates it there. */
static int claim_name(Replacement *replacement, const char *path) {
    if (replacement->is_open)
        return name_unnamed_file((int)replacement->file, path);
    replacement->file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, creation_mode(replacement));
    return replacement->file < 0 ? errno : 0;
}

static int take_temporary_name(Replacement *replacement) {
    int problem = EEXIST;
    for (unsigned attempt = 0; problem == EEXIST; attempt++) {
        char name[64];
        snprintf(name, sizeof name, ".tenon-%ld-%u.tmp", (long)getpid(), attempt);
        problem = path_beside(replacement, name, replacement->temporary);
        if (!problem)
            problem = claim_name(replacement, replacement->temporary);
    }
    if (problem)
        replacement->temporary[0] = '\0';
    return problem;
}

/* If a step is not permitted, the new file ends up more private than the old one, never less. */
static void take_permissions(const Replacement *replacement, const struct stat *old) {
    int descriptor = (int)replacement->file;
    mode_t mode = old->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
    bool has_group = !fchown(descriptor, old->st_uid, old->st_gid) || !fchown(descriptor, (uid_t)-1, old->st_gid);
    if (!copy_access_list(descriptor, replacement->path, has_group))
        mode &= S_IRWXU;
    if (!has_group) { /* the group differs, so grant only what the old group and others both had */
        mode_t shared = mode >> 3 & mode & S_IRWXO;
        mode = (mode & S_IRWXU) | shared << 3 | shared;
    }
    fchmod(descriptor, mode);
}

int replacement_begin(Replacement *replacement, const char *path) {
    *replacement = (Replacement){0};
    struct stat old = {0};
    int problem = resolve_target(replacement, path, &old);
    replacement->is_private = old.st_mode != 0;
    if (!problem && !open_unnamed(replacement))
        problem = take_temporary_name(replacement);
    if (!problem && old.st_mode)
        take_permissions(replacement, &old);
    replacement->is_open = !problem;
    return problem;
}

int replacement_commit(Replacement *replacement) {
    int problem = replacement->temporary[0] ? 0 : take_temporary_name(replacement);
    replacement->is_open = false;
    /* A network file system reports a full disk only now. */
    if (close((int)replacement->file) && !problem)
        problem = errno;
    if (!problem && rename(replacement->temporary, replacement->path))
        problem = errno;
    if (!problem)
        replacement->temporary[0] = '\0';
    replacement_abandon(replacement);
    return problem;
}

void replacement_abandon(Replacement *replacement) {
    if (replacement->is_open)
        close((int)replacement->file);
    if (replacement->temporary[0])
        unlink(replacement->temporary);
    replacement->is_open = false;
    replacement->temporary[0] = '\0';
}
