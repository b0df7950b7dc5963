/* Random inputs, for the subcommands that run a model without being given all of its inputs. */
#ifndef TENON_CLI_MODEL_EXAMPLES_H
#define TENON_CLI_MODEL_EXAMPLES_H

#include "cli/model/runner.h"

/* Fills each of the model's `inputs` that was not given; a sequence gets one tensor. The values are those of
 * tenon_tensor_random. A dynamic axis gets the size that its symbol has in a given tensor or a --shape, or else 1. */
tenon_status fill_random_inputs(Job *job, const Arguments *arguments, const Model *model, Datum *inputs);
/* A tensor of the right type for each of the model's inputs, from --input or else random. */
tenon_status example_inputs(Job *job, const Arguments *arguments, const Model *model, const tenon_tensor ***examples);

#endif
