/* Making the errors of the public API. */
#ifndef TENON_RUNTIME_ERROR_H
#define TENON_RUNTIME_ERROR_H

#include "tenon/runtime.h"

typedef struct PathStep {
    const char *layer, *op, *type;
} PathStep;

/* Context for an error at a layer: notes, and the path of layers that leads to it. */
typedef struct ErrorTrace {
    const char *const *notes;
    const PathStep *path;
    int note_count, path_count;
} ErrorTrace;

/* NULL stands for an empty string. */
typedef struct ErrorParts {
    const char *code, *layer, *op, *message, *help;
    ErrorTrace trace;
    const struct ErrorParts *next;
} ErrorParts;

/* Each stores a new error in `*error`, unless `error` is NULL, and returns TENON_FAILED. If memory has run out, the
 * error says that instead. */
tenon_status error_raise(tenon_error **error, const ErrorParts *parts);
tenon_status error_format(tenon_error **error, const char *code, const char *help, const char *format, ...)
    __attribute__((__format__(printf, 4, 5)));
tenon_status error_out_of_memory(tenon_error **error);
tenon_status error_null_argument(tenon_error **error, const char *function);

#endif
