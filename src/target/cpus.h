/* The CPUs that can be named as targets. */
#ifndef TENON_TARGET_CPUS_H
#define TENON_TARGET_CPUS_H

#include "target/target.h"

/* Best first, within an architecture. */
typedef enum { AVX512, AVX2, PORTABLE, NEON, WASM_SIMD, CORTEX_M } InstructionSet;

typedef struct Cpu {
    const char *name; /* as LLVM spells it */
    InstructionSet set;
    int l1_kib, l2_kib;
    uint64_t extensions; /* CpuFeatures beyond those of its instruction set */
    CpuFamily family;
} Cpu;

enum { MAX_KNOWN_CPUS = 96 };
extern const Cpu known_cpus[];
extern const int known_cpu_count;

Architecture known_cpu_architecture(const Cpu *cpu);
/* Those of its instruction set, and its extensions. */
uint64_t known_cpu_features(const Cpu *cpu);
Target target_for_cpu(const Cpu *cpu);
Target target_for_this_machine(void);

#endif
