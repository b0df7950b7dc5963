/* A job is one unit of the command's work. It owns what it allocates, and holds its error if it fails. */
#ifndef TENON_CLI_SUPPORT_JOB_H
#define TENON_CLI_SUPPORT_JOB_H

#include "tenon/compiler.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(format_index, first) __attribute__((__format__(printf, format_index, first)))
#define TRY(call)                \
    do {                         \
        if ((call) != TENON_OK)  \
            return TENON_FAILED; \
    } while (0)

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };
enum { MAX_AXES = 32 }; /* of an array in a file or on the command line */

/* A zeroed Job is ready. */
typedef struct Job {
    struct Cleanup *cleanups;
    tenon_options *options;     /* see job_options */
    const tenon_source *source; /* the model that it has opened, or NULL */
    tenon_error *error;         /* the failure, if it was the library's */
    const char *code, *message; /* the failure, if it was the command's */
    const char *subject, *help; /* added to either */
    bool misused;               /* a usage error: the exit status is EXIT_USAGE */
} Job;

/* Zeroed memory that lasts until job_end. When there is none, the command exits with an error. */
void *job_alloc(Job *job, size_t count, size_t size) __attribute__((returns_nonnull));
#define JOB_ARRAY(job, Type, count) ((Type *)job_alloc(job, (size_t)(count), sizeof(Type)))
char *job_string(Job *job, const char *text, size_t length) __attribute__((returns_nonnull));
char *job_format(Job *job, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));
/* Calls `release(data)` in job_end, latest first. */
void job_defer(Job *job, void (*release)(void *), void *data);
void job_end(Job *job);
/* Ends `inner` by handing its memory and its failure to `job`, which has not failed. */
void job_adopt(Job *job, Job *inner);

/* These record a failure, and return TENON_FAILED in a way that static analysis can see. */
#define job_fail(job, code, ...) (job_record(job, code, job_format(job, __VA_ARGS__)), TENON_FAILED)
#define job_misuse(job, ...) ((job)->misused = true, job_fail(job, "usage", __VA_ARGS__))
void job_record(Job *job, const char *code, const char *message);
/* These add to the failure just recorded: the fix, and the file or input that it concerns. */
#define job_help(job, ...) ((job)->help = job_format(job, __VA_ARGS__), TENON_FAILED)
#define job_blame(job, ...) ((job)->subject = job_format(job, __VA_ARGS__), TENON_FAILED)

/* The job's compile options, made on first use. They list every file that it has read, so none is overwritten. */
tenon_status job_options(Job *job, tenon_options **options);

/* These free an object from the library in job_end. */
void job_own_text(Job *job, char *text);
void job_own_source(Job *job, tenon_source *source);

#endif
