/* Reading and writing whole files. */
#include "cli/formats/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0, or an errno. */
static int read_stream(Job *job, FILE *stream, Contents *contents) {
    struct stat status;
    if (fstat(fileno(stream), &status))
        return errno;
    if (S_ISCHR(status.st_mode)) /* may never end */
        return EINVAL;
    /* One byte more than the size, so that a regular file's end is met by the first read. */
    for (size_t capacity = S_ISREG(status.st_mode) ? (size_t)status.st_size + 1 : 1 << 16;; capacity *= 4) {
        uint8_t *data = job_alloc(job, capacity, 1);
        if (contents->size)
            memcpy(data, contents->data, contents->size);
        contents->data = data;
        contents->size += fread(data + contents->size, 1, capacity - contents->size, stream);
        if (contents->size < capacity)
            return ferror(stream) ? errno : 0;
    }
}

tenon_status read_file(Job *job, const char *path, Contents *contents) {
    *contents = (Contents){path, (const uint8_t *)"", 0};
    FILE *stream = fopen(path, "rb");
    int problem = stream ? read_stream(job, stream, contents) : errno;
    if (stream)
        fclose(stream);
    return problem ? job_fail(job, "unreadable-file", "cannot read '%s': %s", path, strerror(problem)) : TENON_OK;
}

bool contents_start_with(const Contents *contents, const char *magic) {
    return contents->size >= strlen(magic) && !memcmp(contents->data, magic, strlen(magic));
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

/* Returns 0, or an errno. */
static int write_parts(FILE *stream, const Contents *parts, int count) {
    int problem = 0;
    for (int i = 0; i < count && !problem; i++)
        if (parts[i].size && fwrite(parts[i].data, 1, parts[i].size, stream) != parts[i].size)
            problem = errno;
    return fclose(stream) ? errno : problem;
}

tenon_status write_file(Job *job, const char *path, const Contents *parts, int count) {
    const char *temporary = job_format(job, "%s.%d.part", path, (int)getpid());
    FILE *stream = fopen(temporary, "wbx");
    int problem = stream ? write_parts(stream, parts, count) : errno;
    if (!problem && rename(temporary, path))
        problem = errno;
    if (problem && stream)
        unlink(temporary);
    return problem ? job_fail(job, "unwritable-file", "cannot write '%s': %s", path, strerror(problem)) : TENON_OK;
}

tenon_status refuse_overwriting(Job *job, const char *output, const char *input) {
    struct stat a, b;
    if (!output || stat(output, &a) || stat(input, &b) || a.st_dev != b.st_dev || a.st_ino != b.st_ino)
        return TENON_OK;
    (void)job_fail(job, "output-is-input", "writing '%s' would destroy '%s', which is being read", output, input);
    return job_help(job, "give -o another path");
}

tenon_status check_replaceable(Job *job, const char *path) {
    struct stat status;
    if (stat(path, &status) || S_ISREG(status.st_mode))
        return TENON_OK;
    return job_fail(job, "unwritable-file", "cannot write '%s': it is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
}
