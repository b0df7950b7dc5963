/* Makes the plan of a program. */
#ifndef TENON_CODEGEN_PLAN_PLANNER_H
#define TENON_CODEGEN_PLAN_PLANNER_H

#include "codegen/plan/plan.h"

/* Schedules and prints every kernel, lays out the program's weights and plans its memory. */
Plan *plan_create(Context *context, const Graph *graph, int level, Program *program, Tasks *tasks);

#endif
