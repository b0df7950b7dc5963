/* Decides which weights an artifact stores as its kernels read them, and generates the code that packs the others as
 * it is loaded. */
#ifndef TENON_CODEGEN_PLAN_PACKING_H
#define TENON_CODEGEN_PLAN_PACKING_H

#include "codegen/plan/plan.h"

/* Gives each of the plan's weights its place. */
void packing_place_weights(Plan *plan);
/* The definition of the program's PROGRAM_PACKINGS, for its host unit; empty if it packs nothing. */
const char *packing_table(Arena *arena, const Program *program);

#endif
