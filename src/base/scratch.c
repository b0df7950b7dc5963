/* Private temporary folders that belong to an arena. */
#include "base/scratch.h"

#include "platform/scratch_folder.h"

#include <string.h>

struct Scratch {
    ScratchFolder folder;
};

static void remove_deferred(void *scratch) {
    scratch_remove(scratch);
}

Status scratch_create(Arena *arena, Diagnostic *diagnostic, Scratch **scratch) {
    const char *parent = file_temporary_folder();
    Scratch *made = ARENA_NEW(arena, Scratch);
    arena_defer(arena, remove_deferred, made);
    int problem = scratch_folder_create(&made->folder, parent);
    if (problem) {
        diagnose(diagnostic, "unwritable-file", "cannot write temporary files in '%s': %s", parent, strerror(problem));
        return diagnose_help(diagnostic, "make room there, or name another folder in $TMPDIR");
    }
    *scratch = made;
    return STATUS_OK;
}

const char *scratch_path(const Scratch *scratch) {
    return scratch->folder.path;
}

void scratch_remove(Scratch *scratch) {
    if (scratch)
        scratch_folder_remove(&scratch->folder);
}
