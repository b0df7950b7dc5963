/* Facts about this CPU (instruction sets, cores and caches), and its floating-point mode. */
#ifndef TENON_PLATFORM_CPU_H
#define TENON_PLATFORM_CPU_H

#include <stdint.h>

/* Stored in artifacts, so a bit never changes its meaning. */
typedef enum {
    CPU_AVX2 = 1 << 0,   /* with FMA and F16C */
    CPU_AVX512 = 1 << 1, /* F, CD, BW, DQ and VL */
    CPU_AVX512_VNNI = 1 << 2,
    CPU_AVX512_BF16 = 1 << 3,
    CPU_AVX_VNNI = 1 << 4, /* the same dot product on 256 bits, without AVX-512 */
    CPU_ARM_DOTPROD = 1 << 16,
    CPU_ARM_I8MM = 1 << 17,
} CpuFeature;

/* Numbered as in ELF. */
typedef enum {
    ARCHITECTURE_ARM = 40,
    ARCHITECTURE_X86_64 = 62,
    ARCHITECTURE_AARCH64 = 183,
    ARCHITECTURE_WASM32 = 0x4157,
} Architecture;

#if defined(__x86_64__)
#define THIS_ARCHITECTURE ARCHITECTURE_X86_64
#elif defined(__aarch64__)
#define THIS_ARCHITECTURE ARCHITECTURE_AARCH64
#elif defined(__wasm32__)
#define THIS_ARCHITECTURE ARCHITECTURE_WASM32
#else
#define THIS_ARCHITECTURE ARCHITECTURE_ARM
#endif

/* Such as "x86-64". `machine` may be any ELF machine number. */
const char *architecture_name(int machine);

/* The features that both this CPU and its operating system support. */
uint64_t cpu_features(void);
/* The family number of an AMD CPU, or 0 for any other. */
int cpu_amd_family(void);
/* The name of one feature, such as "AVX-512"; NULL for a bit that this version lacks. */
const char *cpu_feature_name(uint64_t feature);
/* The cores that this process may use, given its affinity and cgroup limits; at least 1. */
int cpu_usable_cores(void);
/* The machine's cores, whether or not this process may use them. */
long cpu_online_cores(void);
/* The size of one core's level 1 or level 2 data cache, as the system reports it; 0 or less if it is unknown. */
long cpu_cache_bytes(int level);

/* Tells the core that this thread is in a spin loop. */
static inline void cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Puts this thread in the floating-point mode that kernels assume: round to nearest, no traps, and subnormals kept.
 * Returns the mode that it was in. */
uint64_t cpu_enter_kernel_mode(void);
void cpu_restore_mode(uint64_t mode);

#endif
