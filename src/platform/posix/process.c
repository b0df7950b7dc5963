/* Child processes. Only their own ids are waited for, because the program that embeds the compiler has children too. */
#include "platform/process.h"

#include "platform/posix/extensions.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CHILDREN = 64 }; /* any more are left to finish by themselves */

/* NULL if memory has run out. */
static char **environment_with(const char *setting) {
    char **own = process_environment();
    size_t count = 0;
    while (own && own[count])
        count++;
    char **all = (char **)calloc(count + 2, sizeof *all), **next = all;
    if (all && setting)
        *next++ = (char *)setting;
    for (size_t i = 0; all && i < count; i++)
        if (!setting || strncmp(own[i], setting, strcspn(setting, "=") + 1) != 0)
            *next++ = own[i];
    return all;
}

static int spawn(pid_t *id, const char *const *arguments, const char *input, int output, char **environment) {
    posix_spawn_file_actions_t actions;
    int problem = posix_spawn_file_actions_init(&actions);
    if (problem)
        return problem;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO && !problem; stream++)
        problem = posix_spawn_file_actions_adddup2(&actions, output, stream);
    if (!problem)
        problem = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    if (!problem)
        problem = posix_spawn(id, arguments[0], &actions, NULL, (char *const *)arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

int process_start(Process *process, const char *const *arguments, const char *input, const char *setting) {
    int ends[2];
    int problem = open_pipe(ends);
    if (problem)
        return problem;
    pid_t id = 0;
    char **environment = environment_with(setting);
    problem = environment ? spawn(&id, arguments, input ? input : "/dev/null", ends[1], environment) : ENOMEM;
    free((void *)environment);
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
        process_keep_output(process, bytes, (size_t)count);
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

/* The children are listed first, because they get another parent when theirs ends. */
static void terminate_tree(pid_t id) {
    pid_t children[MOST_CHILDREN];
    int count = list_children(id, children, MOST_CHILDREN);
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
