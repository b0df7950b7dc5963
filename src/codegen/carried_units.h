/* The routines that an artifact carries, as units. */
#ifndef TENON_CODEGEN_CARRIED_UNITS_H
#define TENON_CODEGEN_CARRIED_UNITS_H

#include "codegen/program.h"

/* The function that calls one, given its number. It has the parameters of the service `call`. */
#define CARRIED_FUNCTION "tenon_carried_%d"
#define CARRIED_PROTOTYPE "int32_t " CARRIED_FUNCTION "(AbiRun *run, int32_t step, const AbiCall *call)"

/* Adds those that the program calls, and declares their functions in `host`. */
void carried_units_create(Program *program, Text *host);

#endif
