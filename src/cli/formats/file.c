/* Reading and writing whole files. */
#include "cli/formats/file.h"

#include "platform/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns 0, or an errno. */
static int read_stream(Job *job, FILE *stream, Contents *contents) {
    FileInfo info;
    int problem = file_stream_info(stream, &info);
    if (problem)
        return problem;
    if (info.kind == FILE_KIND_CHARACTER_DEVICE) /* may never end */
        return EINVAL;
    /* One byte more than the size, so that a regular file's end is met by the first read. */
    for (size_t capacity = info.kind == FILE_KIND_REGULAR ? (size_t)info.bytes + 1 : 1 << 16;; capacity *= 4) {
        uint8_t *data = job_alloc(job, capacity, 1);
        if (contents->size)
            memcpy(data, contents->data, contents->size);
        contents->data = data;
        contents->size += fread(data + contents->size, 1, capacity - contents->size, stream);
        if (contents->size < capacity)
            return ferror(stream) ? errno : 0;
    }
}

tenon_status protect_file(Job *job, const char *path) {
    tenon_options *options;
    TRY(job_options(job, &options));
    return tenon_options_protect_file(options, path, &job->error);
}

tenon_status read_file(Job *job, const char *path, Contents *contents) {
    *contents = (Contents){path, (const uint8_t *)"", 0};
    FILE *stream = file_open_stream(path);
    int problem = stream ? read_stream(job, stream, contents) : errno;
    if (stream)
        fclose(stream);
    return problem ? job_fail(job, "unreadable-file", "cannot read '%s': %s", path, strerror(problem))
                   : protect_file(job, path);
}

bool contents_start_with(const Contents *contents, const char *magic) {
    return contents->size >= strlen(magic) && !memcmp(contents->data, magic, strlen(magic));
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

tenon_status write_file(Job *job, const char *path, const Contents *parts, int count) {
    Contents whole = parts[0];
    if (count > 1) {
        for (int i = 1; i < count; i++)
            whole.size += parts[i].size;
        uint8_t *end = job_alloc(job, whole.size, 1);
        whole.data = end;
        for (int i = 0; i < count; i++)
            end = parts[i].size ? (uint8_t *)memcpy(end, parts[i].data, parts[i].size) + parts[i].size : end;
    }
    return tenon_write_file(path, whole.data, whole.size, job->source, job->options, &job->error);
}
