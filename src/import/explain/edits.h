/* Guesses at small changes to a model that would fix a failed layer. */
#ifndef TENON_IMPORT_EXPLAIN_EDITS_H
#define TENON_IMPORT_EXPLAIN_EDITS_H

#include "import/import.h"
#include "ir/builder.h"
#include "ir/outline.h"

/* Appends candidate edits to `needs`. The caller has yet to try them. */
void edits_propose(const Builder *builder, const OutlineLayer *failed, ImportNeeds *needs);
/* What `layer` reads in place of `value`, the tensor `name`. `edit` and `value` may be NULL. */
Value *edits_apply(Builder *builder, const TrialEdit *edit, const char *layer, const char *name, Value *value);

#endif
