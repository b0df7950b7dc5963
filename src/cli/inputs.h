/* Reads the files given with --input, and decides which input each array is for. */
#ifndef TENON_CLI_INPUTS_H
#define TENON_CLI_INPUTS_H

#include "cli/model.h"

/* Gives a tensor, or NULL, for each of `ports`. */
tenon_status read_inputs(Job *job, const Arguments *arguments, Ports ports, const tenon_tensor ***tensors);

#endif
