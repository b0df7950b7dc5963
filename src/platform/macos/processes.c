/* The tree of processes, from libproc, and what starting and interrupting one needs. */
#include "platform/posix/extensions.h"

#include <crt_externs.h>
#include <errno.h>
#include <fcntl.h>
#include <libproc.h>
#include <stdint.h>
#include <sys/attr.h>
#include <unistd.h>

int open_pipe(int ends[2]) {
    if (pipe(ends))
        return errno;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return 0;
}

char **process_environment(void) {
    return *_NSGetEnviron();
}

pid_t parent_of(pid_t id) {
    struct proc_bsdinfo info;
    return proc_pidinfo(id, PROC_PIDTBSDINFO, 0, &info, sizeof info) == sizeof info ? (pid_t)info.pbi_ppid : 0;
}

int list_children(pid_t parent, pid_t *children, int most) {
    int bytes = proc_listpids(PROC_PPID_ONLY, (uint32_t)parent, children, most * (int)sizeof *children), count = 0;
    for (int i = 0; i < bytes / (int)sizeof *children; i++)
        if (children[i] > 0)
            children[count++] = children[i];
    return count;
}

typedef struct Entry {
    uint32_t bytes;
    attribute_set_t returned;
    attrreference_t name;
} Entry;

void visit_entries(int folder, void (*visit)(int folder, const char *name, int depth), int depth) {
    struct attrlist wanted = {.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_RETURNED_ATTRS | ATTR_CMN_NAME};
    _Alignas(uint64_t) char entries[2048];
    for (int count; (count = getattrlistbulk(folder, &wanted, entries, sizeof entries, 0)) > 0;) {
        for (const char *at = entries; count--; at += ((const Entry *)at)->bytes) {
            const attrreference_t *name = &((const Entry *)at)->name;
            visit(folder, (const char *)name + name->attr_dataoffset, depth);
        }
    }
}
