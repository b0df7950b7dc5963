/* Turns a generated program into the one file that the runtime loads. */
#ifndef TENON_ARTIFACT_ARTIFACT_H
#define TENON_ARTIFACT_ARTIFACT_H

#include "codegen/program.h"

typedef struct BuildOptions {
    const char *cc;         /* the C compiler; NULL for the one that toolchain_find chooses */
    const char *source_dir; /* if set, the generated C is also written there */
    /* If set, called on the caller's thread as the work goes on. */
    void (*progress)(void *user, const char *stage, int64_t done, int64_t total);
    void *progress_user;
    /* If set, asked on the caller's thread whether to stop. */
    bool (*cancel)(void *user);
    void *cancel_user;
} BuildOptions;

/* Reports progress, and then fails with the code "cancelled" if the caller wants to stop. */
MUST_CHECK Status build_report(Context *context, const BuildOptions *options, const char *stage, int64_t done,
                               int64_t total);

/* Writes the artifact to `path`, which is replaced atomically. */
MUST_CHECK Status artifact_build(Context *context, const Program *program, const BuildOptions *options,
                                 const char *path);

/* Fails if `problem`, an errno value from writing `path`, is not 0. */
MUST_CHECK Status check_write(Context *context, const char *path, int problem);

#endif
