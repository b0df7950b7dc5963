/* Prints a run's outputs. */
#ifndef TENON_CLI_REPORT_OUTPUTS_H
#define TENON_CLI_REPORT_OUTPUTS_H

#include "cli/formats/arrays.h"
#include "cli/support/words.h"

/* One line for each output: its type, and its elements or their range. */
tenon_status print_summaries(Job *job, NamedArrays outputs);
/* The `top` best classes of each item in the first output that holds scores. `labels` may be empty. */
tenon_status print_top_classes(Job *job, NamedArrays outputs, int top, Words labels);

#endif
