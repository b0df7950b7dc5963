/* The schedules of the CPU. */
#ifndef TENON_SCHEDULE_CPU_SCHEDULE_H
#define TENON_SCHEDULE_CPU_SCHEDULE_H

#include "schedule/schedule.h"

extern const Schedules cpu_schedules;

/* The only schedules of their ops. */
void schedule_scatter(Kernel *kernel);
void schedule_scan(Kernel *kernel);
void schedule_packing(Kernel *kernel, const Buffer *packed, Sym count);

/* Each of these returns false, having done nothing, if it does not suit the kernel. */
bool schedule_attention(Kernel *kernel);
bool schedule_depthwise(Kernel *kernel);

#endif
