/* Explains a failed layer, and looks for other errors that do not follow from it. */
#ifndef TENON_IMPORT_EXPLAIN_FAILURE_H
#define TENON_IMPORT_EXPLAIN_FAILURE_H

#include "base/map.h"
#include "import/import.h"
#include "ir/builder.h"

/* An importer's walk over its layers, stopped at one that failed. That one is the outline's last, with no outputs. */
typedef struct FailedWalk {
    Builder *builder;
    /* Adds the failed layer's output names to `lost`, resets the builder, and resumes at the next layer. Returns
     * whether the walk failed again. If it is NULL, only the first error is reported. */
    bool (*resume)(void *walk, Map *lost);
    void *walk;
} FailedWalk;

/* Adds notes, the path and any further errors to the diagnostic, and edits worth trying to `needs`. */
void failure_report(FailedWalk walk, const ImportOptions *options, ImportNeeds *needs);

#endif
