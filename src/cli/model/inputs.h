/* Reads the files given with --input, and decides which input each array is for. */
#ifndef TENON_CLI_MODEL_INPUTS_H
#define TENON_CLI_MODEL_INPUTS_H

#include "cli/model/datum.h"
#include "cli/options/arguments.h"

/* Gives a datum for each of `ports`. With no file, an optional input is absent, and any other is left zeroed. */
tenon_status read_inputs(Job *job, const Arguments *arguments, Ports ports, Datum **inputs);

#endif
