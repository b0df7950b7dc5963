/* Finds the facts about a GEMM's operands that decide which algorithms and micro-kernels can compute it. */
#ifndef TENON_SCHEDULE_CPU_TRAITS_H
#define TENON_SCHEDULE_CPU_TRAITS_H

#include "schedule/cpu/gemm/gemm.h"

void gemm_find_traits(const Kernel *kernel, Gemm *gemm);

#endif
