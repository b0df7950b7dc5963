/* Compares an output with what was expected. */
#ifndef TENON_CLI_COMPARE_H
#define TENON_CLI_COMPARE_H

#include "cli/arguments.h"

/* Fails, saying how they differ, unless the types and shapes are equal and the elements within the tolerances. */
tenon_status compare_tensors(Job *job, const Arguments *arguments, const tenon_tensor *actual,
                             const tenon_tensor *expected);

#endif
