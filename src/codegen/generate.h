/* Code generation from end to end: plans a graph, prints its kernels and writes its host program. */
#ifndef TENON_CODEGEN_GENERATE_H
#define TENON_CODEGEN_GENERATE_H

#include "codegen/program.h"

/* `program` is zeroed, but for `better`. */
MUST_CHECK Status program_generate(Context *context, Graph *graph, const Target *target, int level, Tuning *tuning,
                                   Program *program);

#endif
