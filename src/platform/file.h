/* Files and their paths. Each function that returns an int returns 0 or an errno value. */
#ifndef TENON_PLATFORM_FILE_H
#define TENON_PLATFORM_FILE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

/* The size of a buffer that holds any path. */
enum { PATH_BYTES = 4096 };

/* An open file. Child processes do not inherit it. */
typedef intptr_t FileHandle;
enum { NO_FILE = -1 };
/* No errno value means "not a regular file", so this one, which these functions never return otherwise, stands in. */
enum { NOT_REGULAR = ESPIPE };

typedef enum { FILE_KIND_REGULAR, FILE_KIND_FOLDER, FILE_KIND_CHARACTER_DEVICE, FILE_KIND_OTHER } FileKind;

typedef struct FileInfo {
    FileKind kind;
    int64_t bytes;
    struct timespec modified;
    uint64_t volume, number; /* together they identify the file, whatever its name */
    bool is_exposed;         /* a user other than this one and the administrator can write to it */
} FileInfo;

/* Each leaves `info` unchanged if it fails. Only file_entry_info does not follow a symbolic link. */
int file_info(const char *path, FileInfo *info);
int file_entry_info(const char *path, FileInfo *info);
int file_stream_info(FILE *stream, FileInfo *info);

static inline bool file_is_same(const FileInfo *a, const FileInfo *b) {
    return a->volume == b->volume && a->number == b->number;
}

/* Whether there is a file or a folder of any kind at `path`. */
bool file_exists(const char *path);
bool file_has_kind(const char *path, FileKind kind);
/* Whether it is a regular file that this user may execute. */
bool file_is_program(const char *path);
/* Reads up to `most` bytes from the start of a regular file, and returns how many; 0 for anything else. */
size_t file_read_start(const char *path, void *start, size_t most);
/* Whether it is a readable, regular file whose first bytes are `magic`, which has at most FILE_MAGIC_BYTES. */
bool file_starts_with(const char *path, const char *magic);
enum { FILE_MAGIC_BYTES = 128 };
/* Gives the absolute path of an existing file or folder, with no symbolic links in it and '/' between its parts. */
int file_resolve(const char *path, char resolved[PATH_BYTES]);
/* $TMPDIR if files can be created there, or else the system's folder for temporary files. */
const char *file_temporary_folder(void);

/* As fopen, for reading bytes. */
FILE *file_open_stream(const char *path);
/* Opens a regular file for reading, and gives its size. Fails for any other kind, without blocking on a named pipe. */
int file_open(const char *path, FileHandle *file, size_t *bytes);
void file_close(FileHandle file);
/* Each transfers all of the bytes, or fails. */
int file_read_at(FileHandle file, void *data, size_t bytes, int64_t offset);
int file_write_at(FileHandle file, const void *data, size_t bytes, int64_t offset);
/* Any bytes that this adds are zero. */
int file_resize(FileHandle file, int64_t bytes);

/* These two ignore failure. Touching a file sets its modification time to now. */
void file_touch(const char *path);
void file_remove(const char *path);

/* Describes an errno value from a function on files. */
const char *file_problem_text(int problem);
/* Whether it means that the disk, or the user's quota, is full. */
bool file_problem_is_full_disk(int problem);

#endif
