/* What POSIX leaves to each system. linux/ and macos/ define these, beside the rest of cpu.h, entropy.h and thread.h.
 */
#ifndef TENON_PLATFORM_POSIX_EXTENSIONS_H
#define TENON_PLATFORM_POSIX_EXTENSIONS_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

enum { DESCRIPTOR_PATH_BYTES = 64 };

/* ---- In files.c ---- */

/* A new file in memory, and a path to it that no other open file has. -1 if the system has no such files. */
int open_memory_file(char path[DESCRIPTOR_PATH_BYTES]);
/* A new file in `folder` that has no name until it is given one. -1 if the file system has no such files. */
int open_unnamed_file(const char *folder, mode_t mode);
/* Returns 0 or an errno value. */
int name_unnamed_file(int descriptor, const char *path);
/* Gives an open file the access control list of the file at `path` in place of its own. Returns false if there is one
 * and the file did not get it, as happens on purpose unless `may_copy`. */
bool copy_access_list(int descriptor, const char *path, bool may_copy);

/* ---- In processes.c ---- */

/* Both ends are closed on exec. Returns 0 or an errno value. */
int open_pipe(int ends[2]);
char **process_environment(void);
/* 0 if it is not known. */
pid_t parent_of(pid_t id);
int list_children(pid_t parent, pid_t *children, int most);
/* Visits the entries of an open folder. Unlike readdir, it is async-signal-safe. */
void visit_entries(int folder, void (*visit)(int folder, const char *name, int depth), int depth);

#endif
