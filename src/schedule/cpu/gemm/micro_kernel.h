/* The micro-kernels of a GEMM. Each step of one broadcasts an element of each row of the left matrix, loads a row of a
 * packed panel of the right one, and multiplies each by each into a tile of registers. */
#ifndef TENON_SCHEDULE_CPU_GEMM_MICRO_KERNEL_H
#define TENON_SCHEDULE_CPU_GEMM_MICRO_KERNEL_H

#include "schedule/cpu/gemm/operand.h"

/* Facts about the CPU and about a GEMM's operands, which a micro-kernel can need. */
typedef enum {
    HAS_BYTE_DOT = 1 << 0,      /* an instruction sums four products of uint8 and int8 */
    HAS_SIGNED_DOT = 1 << 1,    /* or of int8 and int8 */
    HAS_BYTE_PAIRS = 1 << 2,    /* or two products of uint8 and int8, saturating to int16 */
    HAS_BFLOAT16 = 1 << 3,      /* it has the dot product, the user allows it, and the depth is even */
    WEIGHTS_CONSTANT = 1 << 4,  /* the right matrix is */
    WEIGHTS_SMALL = 1 << 5,     /* int8s from -64 to 64 */
    WEIGHTS_FLOAT16 = 1 << 6,   /* exactly, and the CPU widens them in one instruction */
    WEIGHTS_BFLOAT16 = 1 << 7,  /* exactly */
    WEIGHTS_QUANTIZED = 1 << 8, /* see weight_only.h */
    LEFT_QUANTIZES = 1 << 9,    /* the model allows the left matrix to be quantized by blocks */
    WEIGHTS_4_BIT = 1 << 10,
    WEIGHTS_BOUNDED = 1 << 11, /* int8s within MAX_HALF_NORM */
} Trait;

typedef struct MicroKernel {
    const char *name; /* in profiles, after the layer's; it starts with a space unless it is empty */
    Method method;    /* of the direct schedule that uses it */
    DType type;       /* that the left operand is computed in */
    unsigned needs;   /* Traits */
    OperandForm left;
    int terms;   /* of the sum, that a lane takes in each step */
    DType panel; /* a lane of a panel in memory; DTYPE_NONE for the blocks of weight_only.h */
    DType sum;
    const char *broadcast, *load, *multiply_add; /* functions of codegen/prelude/vector/micro_kernels.h */
    int per_vector, temporaries;                 /* the registers for each vector of the panel, and any others */
    double cost;                                 /* of a multiply_add, in float32 FMAs */
} MicroKernel;

/* The best for the method, or NULL if it has none for these traits. */
const MicroKernel *micro_kernel_find(Method method, DType type, unsigned traits);
/* The one for operands that a schedule has made itself: float32s, or for DTYPE_U8 pairs of int16s. */
const MicroKernel *micro_kernel_plain(DType type);

/* The columns in a vector of sums. */
static inline int micro_kernel_columns(const MicroKernel *micro, int lanes) {
    return micro->sum == DTYPE_F64 ? lanes / 2 : lanes;
}

#endif
