/* The memory planner. */
#ifndef TENON_CODEGEN_PLAN_MEMORY_H
#define TENON_CODEGEN_PLAN_MEMORY_H

#include "codegen/plan/plan.h"

/* Gives transient storage its offsets and numbers. Two tensors share memory only if they are never live together. */
void plan_memory(Plan *plan);

#endif
