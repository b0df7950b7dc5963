/* The tree of processes, from /proc, and what starting and interrupting one needs. */
#include "platform/posix/extensions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open_pipe(int ends[2]) {
    return pipe2(ends, O_CLOEXEC) ? errno : 0;
}

char **process_environment(void) {
    return environ;
}

pid_t parent_of(pid_t id) {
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

int list_children(pid_t parent, pid_t *children, int most) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    int count = 0;
    for (const struct dirent *entry; count < most && (entry = readdir(processes));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && parent_of(id) == parent)
            children[count++] = id;
    }
    closedir(processes);
    return count;
}

void visit_entries(int folder, void (*visit)(int folder, const char *name, int depth), int depth) {
    _Alignas(struct dirent) char entries[1024];
    for (long bytes; (bytes = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < bytes; at += ((const struct dirent *)(entries + at))->d_reclen)
            visit(folder, entries + at + offsetof(struct dirent, d_name), depth);
}
