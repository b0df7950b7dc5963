/* Instruction-set features: what a code variant needs, and what this CPU has. */
#ifndef TENON_RUNTIME_CPU_H
#define TENON_RUNTIME_CPU_H

#include <stdint.h>

/* Stored in artifacts, so a bit never changes its meaning. */
typedef enum {
    CPU_AVX2 = 1 << 0,   /* with FMA and F16C */
    CPU_AVX512 = 1 << 1, /* F, CD, BW, DQ and VL */
    CPU_AVX512_VNNI = 1 << 2,
    CPU_AVX512_BF16 = 1 << 3,
} CpuFeature;

/* The features that both this CPU and its operating system support. */
uint64_t cpu_features(void);
/* The cores that this process may use, given its affinity and cgroup limits; at least 1. */
int cpu_usable_cores(void);

#endif
