/* Child processes, started with an argument vector and never through a shell. */
#ifndef TENON_PLATFORM_PROCESS_H
#define TENON_PLATFORM_PROCESS_H

#include "platform/file.h"

#include <string.h>

/* A zeroed one is not running. */
typedef struct Process {
    intptr_t id, group; /* a system may keep a process and its descendants in a group */
    FileHandle pipe;    /* from its standard output and error */
    bool is_ready;      /* set by process_poll if process_advance would not block */
    char output[1536];  /* the start of what it printed */
    size_t output_length;
    int exit_status, signal; /* once it has ended; both are 0 if it succeeded */
} Process;

enum { MOST_POLLED_PROCESSES = 1024 };

/* Starts `arguments[0]`, a path. Its standard input is the file `input`, or is empty if that is NULL. `setting`, if
 * any, is a NAME=VALUE for its environment. Returns 0 or an errno value. */
int process_start(Process *process, const char *const *arguments, const char *input, const char *setting);
/* Updates `is_ready` in running processes. It first blocks until one is ready, a signal arrives or `milliseconds` have
 * passed; -1 is no limit. Returns 0 or an errno value. */
int process_poll(Process *const *processes, int count, int milliseconds);
/* Reads once from the pipe, waiting if it is empty. Returns true if the process has ended. */
bool process_advance(Process *process);
/* Waits for its end, if it is running. */
static inline void process_finish(Process *process) {
    while (process->id)
        process_advance(process);
}
/* Asks a running process and its descendants to end. process_finish then waits for all that still hold the pipe. */
void process_terminate(const Process *process);
/* Whether it was ended by Ctrl-C. */
bool process_was_interrupted(const Process *process);

/* For process_advance. */
static inline void process_keep_output(Process *process, const char *bytes, size_t count) {
    size_t room = sizeof process->output - 1 - process->output_length, kept = count < room ? count : room;
    memcpy(process->output + process->output_length, bytes, kept);
    process->output_length += kept;
}

#endif
