/* Finds the values that are stored in a different float type from their own.
 *
 * A result of float16 or bfloat16 arithmetic that only kernels read is stored as float32, so that no answer depends on
 * how far fusion reached: the squares in a norm overflow float16 at 256. A GPU's matmuls and convolutions still read
 * 16 bits, which tensor cores need.
 *
 * Under --precision float16, the float32 values that such a contraction reads are stored as float16. It would round
 * them anyway, so this causes no new overflow.
 *
 * What the host or the caller sees keeps its type. A reshape shares its operand's memory, so a chain of them is decided
 * as one, at its root. */
#ifndef TENON_PASSES_ANALYSIS_STORAGE_TYPES_H
#define TENON_PASSES_ANALYSIS_STORAGE_TYPES_H

#include "passes/analysis/placement.h"

typedef struct StorageRules {
    bool is_gpu;
    bool rounds_to_float16; /* matmuls and convolutions may round their float32 operands */
} StorageRules;

/* Sets the storage type of each placement. */
void storage_types_choose(Context *context, const Graph *graph, StorageRules rules, Placement *placements);

#endif
