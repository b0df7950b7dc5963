/* Writing files, and replacing them whole or not at all. */
#include "runtime/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

enum { NOT_REGULAR = ESPIPE, FILE_MODE = 0666, ACCESS_LIST_BYTES = 4096 };

int file_write_at(int descriptor, const void *data, size_t bytes, int64_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pwrite(descriptor, (const char *)data + done, bytes - done, offset + (int64_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            return count ? errno : ENOSPC;
    }
    return 0;
}

int file_read_at(int descriptor, void *data, size_t bytes, int64_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pread(descriptor, (char *)data + done, bytes - done, offset + (int64_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            return count ? errno : EIO;
    }
    return 0;
}

const char *file_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && !access(folder, W_OK | X_OK) ? folder : "/tmp";
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

const char *read_files_find(const ReadFiles *files, const char *path) {
    struct stat target, now;
    if (!files || stat(path, &target))
        return NULL;
    for (int i = 0; i < files->count; i++) {
        const struct stat *then = &files->at[i].status;
        /* It may have been renamed since. But it may have been removed too, and its number given to a new file. */
        bool is_moved = is_same_file(&target, then) && target.st_size == then->st_size &&
                        target.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                        target.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
        if (is_moved || (!stat(files->at[i].path, &now) && is_same_file(&target, &now)))
            return files->at[i].path;
    }
    return NULL;
}

/* Leaves `status` alone if there is no file yet. */
static int resolve_target(Replacement *replacement, const char *path, struct stat *status) {
    if (!stat(path, status)) {
        if (!S_ISREG(status->st_mode))
            return S_ISDIR(status->st_mode) ? EISDIR : NOT_REGULAR;
        return realpath(path, replacement->path) ? 0 : errno;
    }
    if (errno != ENOENT || !*path)
        return errno;
    return snprintf(replacement->path, PATH_MAX, "%s", path) < PATH_MAX ? 0 : ENAMETOOLONG;
}

/* Writes the path of `name` in the target's folder. */
static int path_beside(const Replacement *replacement, const char *name, char path[PATH_MAX]) {
    const char *slash = strrchr(replacement->path, '/');
    int length = slash ? (int)(slash + 1 - replacement->path) : 0;
    return snprintf(path, PATH_MAX, "%.*s%s", length, replacement->path, name) < PATH_MAX ? 0 : ENAMETOOLONG;
}

typedef struct DescriptorPath {
    char text[32];
} DescriptorPath;

static DescriptorPath descriptor_path(int descriptor) {
    DescriptorPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

static bool open_unnamed(Replacement *replacement) {
    char folder[PATH_MAX];
    if (path_beside(replacement, ".", folder))
        return false;
    replacement->descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, replacement->mode);
    if (replacement->descriptor < 0)
        return false;
    if (!access(descriptor_path(replacement->descriptor).text, F_OK))
        return true;
    close(replacement->descriptor); /* without /proc it could never be given a name */
    return false;
}

/* Links the open file to `path`, or creates it there. */
static int claim_name(Replacement *replacement, const char *path) {
    if (replacement->is_open) {
        DescriptorPath source = descriptor_path(replacement->descriptor);
        return linkat(AT_FDCWD, source.text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) ? errno : 0;
    }
    replacement->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replacement->mode);
    return replacement->descriptor < 0 ? errno : 0;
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

/* Where a step is not allowed, the file stays more private than the old one was, and never less. */
static void take_permissions(const Replacement *replacement, const struct stat *old) {
    int descriptor = replacement->descriptor;
    mode_t mode = old->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
    char list[ACCESS_LIST_BYTES];
    ssize_t bytes = getxattr(replacement->path, ACCESS_LIST, list, sizeof list);
    bool has_list = bytes >= 0 || errno == ERANGE;
    bool has_group = !fchown(descriptor, old->st_uid, old->st_gid) || !fchown(descriptor, (uid_t)-1, old->st_gid);
    fremovexattr(descriptor, ACCESS_LIST); /* one that its folder gave it */
    if (has_list && (!has_group || bytes < 0 || fsetxattr(descriptor, ACCESS_LIST, list, (size_t)bytes, 0)))
        mode &= S_IRWXU;
    if (!has_group) { /* another group gets what both the old group and everyone else had */
        mode_t shared = mode >> 3 & mode & S_IRWXO;
        mode = (mode & S_IRWXU) | shared << 3 | shared;
    }
    fchmod(descriptor, mode);
}

int replacement_begin(Replacement *replacement, const char *path) {
    *replacement = (Replacement){0};
    struct stat old = {0};
    int problem = resolve_target(replacement, path, &old);
    replacement->mode = old.st_mode ? S_IRUSR | S_IWUSR : FILE_MODE;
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
    if (close(replacement->descriptor) && !problem)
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
        close(replacement->descriptor);
    if (replacement->temporary[0])
        unlink(replacement->temporary);
    replacement->is_open = false;
    replacement->temporary[0] = '\0';
}

int file_replace(const char *path, const void *data, size_t bytes) {
    Replacement replacement;
    int problem = replacement_begin(&replacement, path);
    if (!problem)
        problem = file_write_at(replacement.descriptor, data, bytes, 0);
    if (!problem)
        return replacement_commit(&replacement);
    replacement_abandon(&replacement);
    return problem;
}

const char *file_problem_text(int problem) {
    return problem == NOT_REGULAR ? "it is not a regular file"
           : problem == EISDIR    ? "it is a folder"
                                  : strerror(problem);
}
