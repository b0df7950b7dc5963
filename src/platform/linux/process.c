/* Child processes. Only their own ids are waited for, because the program that embeds the compiler has children too. */
#include "platform/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CHILDREN = 64 }; /* any more are left to finish by themselves */

static int spawn(pid_t *id, const char *const *arguments, const char *input, int output) {
    posix_spawn_file_actions_t actions;
    int problem = posix_spawn_file_actions_init(&actions);
    if (problem)
        return problem;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO && !problem; stream++)
        problem = posix_spawn_file_actions_adddup2(&actions, output, stream);
    if (!problem)
        problem = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    if (!problem)
        problem = posix_spawn(id, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

int process_start(Process *process, const char *const *arguments, const char *input) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    pid_t id = 0;
    int problem = spawn(&id, arguments, input ? input : "/dev/null", ends[1]);
    close(ends[1]);
    if (problem)
        close(ends[0]);
    else
        *process = (Process){.id = id, .pipe = ends[0]};
    return problem;
}

int process_poll(Process *const *processes, int count, int milliseconds) {
    struct pollfd watched[MOST_POLLED_PROCESSES];
    if (count > MOST_POLLED_PROCESSES)
        return EINVAL;
    for (int i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = (int)processes[i]->pipe, .events = POLLIN};
    if (count > 0 && poll(watched, (nfds_t)count, milliseconds) < 0 && errno != EINTR)
        return errno;
    for (int i = 0; i < count; i++)
        processes[i]->is_ready = watched[i].revents;
    return 0;
}

bool process_advance(Process *process) {
    char bytes[4096];
    ssize_t count = read((int)process->pipe, bytes, sizeof bytes);
    if (count < 0 && errno == EINTR)
        return false;
    if (count > 0) {
        size_t room = sizeof process->output - 1 - process->output_length;
        size_t kept = (size_t)count < room ? (size_t)count : room;
        memcpy(process->output + process->output_length, bytes, kept);
        process->output_length += kept;
        return false;
    }
    file_close(process->pipe);
    /* If the program ignores SIGCHLD the status is lost and stays 0; a failure then shows as a missing result. */
    int status = 0;
    while (waitpid((pid_t)process->id, &status, 0) < 0 && errno == EINTR)
        continue;
    process->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    process->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    process->id = 0;
    return true;
}

void process_finish(Process *process) {
    while (process->id)
        process_advance(process);
}

/* 0 if it is not known. */
static pid_t parent_of(pid_t id) {
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)id);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    ssize_t count = read(descriptor, line, sizeof line - 1);
    close(descriptor);
    line[count > 0 ? count : 0] = '\0';
    /* It reads "ID (NAME) S PARENT ...", where NAME may hold anything and S is one letter. */
    const char *end = strrchr(line, ')');
    return end && strlen(end) > strlen(") S ") ? (pid_t)strtol(end + strlen(") S "), NULL, 10) : 0;
}

static int list_children(pid_t parent, pid_t children[MOST_CHILDREN]) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    int count = 0;
    for (const struct dirent *entry; count < MOST_CHILDREN && (entry = readdir(processes));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && parent_of(id) == parent)
            children[count++] = id;
    }
    closedir(processes);
    return count;
}

/* The children are listed first, because they get another parent when theirs ends. */
static void terminate_tree(pid_t id) {
    pid_t children[MOST_CHILDREN];
    int count = list_children(id, children);
    kill(id, SIGTERM);
    for (int i = 0; i < count; i++)
        terminate_tree(children[i]);
}

/* A process group for each child would be simpler, but a terminal's Ctrl-C would then no longer reach it. */
void process_terminate(const Process *process) {
    /* If the program ignores SIGCHLD, the child may be gone and its id reused. */
    if (process->id && parent_of((pid_t)process->id) == getpid())
        terminate_tree((pid_t)process->id);
}

bool process_was_interrupted(const Process *process) {
    return process->signal == SIGINT;
}
