/* Looks for a change that fixes a model which does not type-check. */
#ifndef TENON_DRIVER_SUGGEST_H
#define TENON_DRIVER_SUGGEST_H

#include "import/import.h"

/* After import_model has failed with these arguments: if a likely change makes the whole model type-check, that becomes
 * the diagnostic's help. */
void suggest_fix(Context *context, Span file, const ImportOptions *options, const ImportNeeds *needs);

#endif
