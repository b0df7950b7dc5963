/* Reading and writing whole files. */
#ifndef TENON_CLI_FORMATS_FILE_H
#define TENON_CLI_FORMATS_FILE_H

#include "cli/support/job.h"

typedef struct Contents {
    const char *path;
    const uint8_t *data;
    size_t size;
} Contents;

/* Keeps the job from writing over the file, by any name. */
tenon_status protect_file(Job *job, const char *path);
/* Protects it too, and reads pipes. */
tenon_status read_file(Job *job, const char *path, Contents *contents);
bool contents_start_with(const Contents *contents, const char *magic);
bool has_extension(const char *path, const char *extension);

/* Writes the parts one after another. `path` is replaced whole or not at all, and never if the job has read it. */
tenon_status write_file(Job *job, const char *path, const Contents *parts, int count);

#endif
