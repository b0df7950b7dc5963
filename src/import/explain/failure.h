/* Explains a failed layer, and looks for other faults that do not follow from it. */
#ifndef TENON_IMPORT_EXPLAIN_FAILURE_H
#define TENON_IMPORT_EXPLAIN_FAILURE_H

#include "base/map.h"
#include "import/import.h"
#include "ir/builder.h"

/* An importer's walk over its layers, stopped at one that failed. That one is the outline's last, with no outputs. */
typedef struct FailedWalk {
    Builder *builder;
    /* Puts the names that the failed layer should have defined into `lost`, renews the builder, and goes on with the
     * next layer. Says whether the walk has failed again. If it is NULL, only the first fault is reported. */
    bool (*resume)(void *walk, Map *lost);
    void *walk;
} FailedWalk;

/* Adds notes, the path and any further faults to the diagnostic, and edits worth trying to `needs`. */
void failure_report(FailedWalk walk, const ImportOptions *options, ImportNeeds *needs);

#endif
