/* The schedules of a GPU. CUDA and OpenCL share them. */
#ifndef TENON_SCHEDULE_GPU_SCHEDULE_H
#define TENON_SCHEDULE_GPU_SCHEDULE_H

#include "schedule/schedule.h"

extern const Schedules gpu_schedules;

/* Its members. */
void gpu_schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset,
                      const char *purpose);
bool gpu_schedule_gemm(Kernel *kernel);

/* Computes the table into a new temporary, and returns the load of its element. */
Expr gpu_schedule_temporary(Kernel *kernel, const Tabulation *table, const char *purpose);
void gpu_schedule_attention(Kernel *kernel, const Node *first);

#endif
