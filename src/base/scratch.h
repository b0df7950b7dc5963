/* Private temporary folders that belong to an arena. They are removed even if the process is interrupted. */
#ifndef TENON_BASE_SCRATCH_H
#define TENON_BASE_SCRATCH_H

#include "base/status.h"

typedef struct Scratch Scratch;

/* Makes a folder in $TMPDIR, which is removed with the arena at the latest. */
MUST_CHECK Status scratch_create(Arena *arena, Diagnostic *diagnostic, Scratch **scratch);
const char *scratch_path(const Scratch *scratch);
/* Removes the folder and all that it holds. It may be called twice, or with NULL. */
void scratch_remove(Scratch *scratch);

#endif
