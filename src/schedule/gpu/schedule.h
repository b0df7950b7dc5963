/* The schedules of a GPU. CUDA and OpenCL share them. */
#ifndef TENON_SCHEDULE_GPU_SCHEDULE_H
#define TENON_SCHEDULE_GPU_SCHEDULE_H

#include "schedule/schedule.h"

extern const Schedules gpu_schedules;

/* Its members. */
void gpu_schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset,
                      const char *purpose);
bool gpu_schedule_gemm(Kernel *kernel);
void gpu_schedule_scan(Kernel *kernel);
void gpu_schedule_scatter(Kernel *kernel);
void gpu_schedule_top_k(Kernel *kernel);
void gpu_limit_parameters(Kernel *kernel);
Expr gpu_read_packed(Kernel *kernel, const Node *matmul, const Index *index);

/* Computes a fused value into a temporary of this type, from which it is read from then on. */
void gpu_store_fused(Kernel *kernel, const Value *value, DType dtype);
void gpu_schedule_attention(Kernel *kernel, const Node *first);

#endif
