/* Files and their paths. A FileHandle is a file descriptor. */
#include "platform/file.h"

#include "platform/posix/regular.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

_Static_assert(PATH_BYTES >= PATH_MAX, "realpath writes up to PATH_MAX bytes");

static int describe(const struct stat *status, FileInfo *info) {
    mode_t mode = status->st_mode;
    bool has_other_owner = status->st_uid != geteuid() && status->st_uid != 0;
    *info = (FileInfo){.kind = S_ISREG(mode)   ? FILE_KIND_REGULAR
                               : S_ISDIR(mode) ? FILE_KIND_FOLDER
                               : S_ISCHR(mode) ? FILE_KIND_CHARACTER_DEVICE
                                               : FILE_KIND_OTHER,
                       .bytes = status->st_size,
                       .modified = status->st_mtim,
                       .volume = status->st_dev,
                       .number = status->st_ino,
                       .is_exposed = has_other_owner || mode & (S_IWGRP | S_IWOTH)};
    return 0;
}

int file_info(const char *path, FileInfo *info) {
    struct stat status;
    return stat(path, &status) ? errno : describe(&status, info);
}

int file_entry_info(const char *path, FileInfo *info) {
    struct stat status;
    return lstat(path, &status) ? errno : describe(&status, info);
}

int file_stream_info(FILE *stream, FileInfo *info) {
    struct stat status;
    return fstat(fileno(stream), &status) ? errno : describe(&status, info);
}

bool file_exists(const char *path) {
    return !access(path, F_OK);
}

bool file_is_program(const char *path) {
    return file_has_kind(path, FILE_KIND_REGULAR) && !access(path, X_OK);
}

int file_resolve(const char *path, char resolved[PATH_BYTES]) {
    return realpath(path, resolved) ? 0 : errno;
}

const char *file_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && !access(folder, W_OK | X_OK) ? folder : "/tmp";
}

FILE *file_open_stream(const char *path) {
    return fopen(path, "rb");
}

int file_open(const char *path, FileHandle *file, size_t *bytes) {
    *file = NO_FILE;
    *bytes = 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno;
    struct stat status = {0};
    int problem = fstat(descriptor, &status) ? errno : require_regular(&status);
    if (problem) {
        close(descriptor);
        return problem;
    }
    *file = descriptor;
    *bytes = (size_t)status.st_size;
    return 0;
}

void file_close(FileHandle file) {
    close((int)file);
}

int file_write_at(FileHandle file, const void *data, size_t bytes, int64_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pwrite((int)file, (const char *)data + done, bytes - done, offset + (int64_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            return count ? errno : ENOSPC;
    }
    return 0;
}

int file_read_at(FileHandle file, void *data, size_t bytes, int64_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pread((int)file, (char *)data + done, bytes - done, offset + (int64_t)done);
        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            return count ? errno : EIO;
    }
    return 0;
}

int file_resize(FileHandle file, int64_t bytes) {
    return ftruncate((int)file, bytes) ? errno : 0;
}

void file_touch(const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
}

void file_remove(const char *path) {
    unlink(path);
}

bool file_problem_is_full_disk(int problem) {
    return problem == ENOSPC || problem == EDQUOT;
}
