/* The ways to compute a GEMM on a CPU, ranked by the cost model. */
#ifndef TENON_SCHEDULE_CPU_METHODS_H
#define TENON_SCHEDULE_CPU_METHODS_H

#include "schedule/cpu/gemm/gemm.h"

/* All that apply at the kernel's -O level, best first. There is always one. */
Choices choices_rank(const Kernel *kernel, const Gemm *gemm);
void schedule_choice(Kernel *kernel, Gemm *gemm, const Choice *choice);

#endif
