/* Child processes, started with an argument vector and never through a shell. */
#ifndef TENON_ARTIFACT_PROCESS_H
#define TENON_ARTIFACT_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A zeroed one is not running. */
typedef struct Process {
    pid_t id;
    int pipe;          /* from its standard output and error; poll it to know when process_advance has work */
    char output[1536]; /* the start of what it printed */
    size_t output_length;
    int status; /* as waitpid gives it, once it has ended */
} Process;

/* Starts `arguments[0]`, a path, with its standard input from the file `input`. Returns 0 or an errno value. */
int process_start(Process *process, const char *const *arguments, const char *input);
/* Reads once from the pipe, waiting if it is empty. Returns true if the process has ended. */
bool process_advance(Process *process);
/* Waits for its end, if it is running. */
void process_finish(Process *process);

#endif
