/* Reads the files given with --input, and decides which input each array is for. */
#ifndef TENON_CLI_INPUTS_H
#define TENON_CLI_INPUTS_H

#include "cli/model.h"

/* Gives a datum for each of `ports`. An optional with no file is absent, and any other has not been given. */
tenon_status read_inputs(Job *job, const Arguments *arguments, Ports ports, Datum **inputs);

#endif
