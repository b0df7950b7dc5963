/* Reading and writing whole files. */
#ifndef TENON_CLI_FORMATS_FILE_H
#define TENON_CLI_FORMATS_FILE_H

#include "cli/job.h"

typedef struct Contents {
    const char *path;
    const uint8_t *data;
    size_t size;
} Contents;

/* Reads pipes too. */
tenon_status read_file(Job *job, const char *path, Contents *contents);
bool contents_start_with(const Contents *contents, const char *magic);
bool has_extension(const char *path, const char *extension);

/* Writes the parts one after another. `path` is replaced whole or not at all. */
tenon_status write_file(Job *job, const char *path, const Contents *parts, int count);
/* Fails if `output`, which may be NULL, is the file `input` by any name. */
tenon_status refuse_overwriting(Job *job, const char *output, const char *input);
/* Fails if `path` is a folder, a device or the like, which renaming a file onto it would destroy. */
tenon_status check_replaceable(Job *job, const char *path);

#endif
