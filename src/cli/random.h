/* Made-up inputs, for timing a model. */
#ifndef TENON_CLI_RANDOM_H
#define TENON_CLI_RANDOM_H

#include "cli/model.h"

/* Fills each of the model's `inputs` that was not given; a sequence gets one tensor. Floats are uniform in [0, 1) and
 * integers are 0 or 1, which nearly any table can be indexed by. An axis of unknown size gets the size that its symbol
 * has in a given tensor or a --shape, or else 1. */
tenon_status make_up_inputs(Job *job, const Arguments *arguments, const Model *model, Datum *inputs);
/* A tensor of the right type for each of the model's inputs, from --input or made up. */
tenon_status example_inputs(Job *job, const Arguments *arguments, const Model *model, const tenon_tensor ***examples);

#endif
