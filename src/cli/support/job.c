/* A job's memory and its error. */
#include "cli/support/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Cleanup {
    struct Cleanup *next;
    void (*release)(void *);
    void *data;
} Cleanup;

static void *allocate(size_t count, size_t size) {
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : calloc(1, bytes ? bytes : 1);
    if (!memory) {
        fputs("error[out-of-memory]: there is not enough memory\n", stderr);
        exit(EXIT_REFUSED);
    }
    return memory;
}

void job_defer(Job *job, void (*release)(void *), void *data) {
    Cleanup *cleanup = allocate(1, sizeof *cleanup);
    *cleanup = (Cleanup){job->cleanups, release, data};
    job->cleanups = cleanup;
}

void *job_alloc(Job *job, size_t count, size_t size) {
    void *memory = allocate(count, size);
    job_defer(job, free, memory);
    return memory;
}

char *job_string(Job *job, const char *text, size_t length) {
    return memcpy(job_alloc(job, length + 1, 1), text, length);
}

char *job_format(Job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    char *text = job_alloc(job, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void job_end(Job *job) {
    for (Cleanup *cleanup = job->cleanups, *next; cleanup; cleanup = next) {
        next = cleanup->next;
        cleanup->release(cleanup->data);
        free(cleanup);
    }
    tenon_error_free(job->error);
    *job = (Job){0};
}

void job_adopt(Job *job, Job *inner) {
    Cleanup **end = &inner->cleanups;
    while (*end)
        end = &(*end)->next;
    *end = job->cleanups;
    *job = *inner;
    *inner = (Job){0};
}

void job_record(Job *job, const char *code, const char *message) {
    tenon_error_free(job->error);
    job->error = NULL;
    job->code = code;
    job->message = message;
}

static void release_options(void *options) {
    tenon_options_free(options);
}

tenon_status job_options(Job *job, tenon_options **options) {
    if (!job->options) {
        TRY(tenon_options_create(&job->options, &job->error));
        job_defer(job, release_options, job->options);
    }
    *options = job->options;
    return TENON_OK;
}

static void release_text(void *text) {
    tenon_text_free(text);
}

void job_own_text(Job *job, char *text) {
    job_defer(job, release_text, text);
}

static void release_source(void *source) {
    tenon_source_free(source);
}

void job_own_source(Job *job, tenon_source *source) {
    job_defer(job, release_source, source);
}
