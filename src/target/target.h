/* A target: the facts that schedules and the cost model work from. */
#ifndef TENON_TARGET_TARGET_H
#define TENON_TARGET_TARGET_H

#include "base/status.h"
#include "platform/cpu.h"
#include "platform/system.h"
#include "target/costs.h"
#include "target/gpu.h"

/* What the operands of a float32 matmul or convolution may be rounded to. */
typedef enum { PRECISION_FLOAT32, PRECISION_BFLOAT16, PRECISION_FLOAT16, PRECISION_TF32 } Precision;

/* How a model's weights are stored. */
typedef enum {
    WEIGHTS_COMPACT,   /* about as large as in the source; what would be larger is packed at load */
    WEIGHTS_SHARED,    /* the same, for one of several variants */
    WEIGHTS_PREPACKED, /* all as the kernels read them */
    WEIGHTS_LINKED,    /* the same, but without Winograd, which would make them several times as large */
} WeightForm;

typedef struct Target {
    const char *name;         /* of the instruction set: "avx512", "avx2", "portable", "neon", "wasm" or "cortex-m" */
    uint64_t features;        /* the CpuFeatures that its code needs */
    const char *const *flags; /* that enable them in gcc and clang; ends with NULL */
    int lanes;                /* float32 elements in a vector */
    int registers;            /* vector registers */
    bool has_fma;
    bool has_byte_pairs;        /* x86's vpmaddubsw */
    bool has_vnni;              /* one instruction sums four products of uint8 and int8; see dot_features */
    bool has_bfloat16;          /* dot products of pairs */
    bool uses_bfloat16;         /* on a CPU: see target_allow_precision */
    int64_t l1_bytes, l2_bytes; /* data caches of one core */
    const Costs *costs;
    Architecture architecture;
    System system;
    uint64_t dot_features; /* the CpuFeatures that a kernel with dot products of bytes must add to its own */
    int cores;             /* that algorithms are chosen for; work is split at launch, for the threads of that run */
    const Gpu *gpu;        /* NULL for a CPU. With one, the rest describes the host. */
    Precision precision;   /* that is used */
    WeightForm weight_form;
} Target;

static inline bool target_packs_at_load(const Target *target) {
    return !target->gpu && (target->weight_form == WEIGHTS_COMPACT || target->weight_form == WEIGHTS_SHARED);
}

static inline bool target_has_32_bit_addresses(const Target *target) {
    return target->architecture == ARCHITECTURE_WASM32 || target->architecture == ARCHITECTURE_ARM;
}

/* Whether this machine could not run its code, whatever its CPU's features. */
static inline bool target_is_foreign(const Target *target) {
    return target->architecture != THIS_ARCHITECTURE || target->system != THIS_SYSTEM;
}

/* Reads "native", "wasm", or "llvm" with any of -mtriple, -mcpu and -mattr; each takes -num-cores=N. Or it reads
 * "cuda", with -arch, or "opencl". NULL means "native". If the text names several CPUs, it gives the one whose code
 * this machine would run, or else the least capable. */
MUST_CHECK Status target_parse(Diagnostic *diagnostic, const char *text, Target *target);

typedef LIST(const char *) TargetTexts;

/* A text for each CPU that a valid text names, best first. Their order does not depend on this machine. */
TargetTexts target_variants(Arena *arena, const char *text);
/* The GNU name of the system, such as "aarch64-linux-gnu". */
const char *target_triple(const Target *target);
/* Lets matmuls and convolutions round their operands, if the processor gains from that. */
void target_allow_precision(Target *target, Precision precision);
const char *precision_name(Precision precision);

#endif
