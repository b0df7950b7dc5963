/* The C sources of the user's custom operators, as units of a program. */
#ifndef TENON_CODEGEN_CUSTOM_UNITS_H
#define TENON_CODEGEN_CUSTOM_UNITS_H

#include "codegen/program.h"

/* Adds the units that define the custom operators which a generated program calls. */
MUST_CHECK Status program_add_operators(Context *context, Program *program, const GivenOperators *given);

#endif
