/* The ops that call a routine of the runtime. runtime/abi.h says what each computes; its parameters are the op's
 * attributes, in order. Operands are flattened to the ranks that it names. */
#ifndef TENON_OPS_ROUTINES_ROUTINES_H
#define TENON_OPS_ROUTINES_ROUTINES_H

#include "ops/ops.h"

typedef struct TopKAttributes {
    Sym k;
    bool largest;
} TopKAttributes;

typedef struct UniqueAttributes {
    bool sorted;
} UniqueAttributes;

typedef struct NmsAttributes {
    Sym most;
} NmsAttributes;

typedef struct FftAttributes {
    Sym length;
    bool inverse, one_sided;
} FftAttributes;

/* A type or a shape is not passed as a parameter: the routine reads it from its result. */
typedef struct RandomAttributes {
    bool normal;
    int64_t stream;
    bool seeded;
    DType dtype;
    Shape shape;
} RandomAttributes;

/* region_max has only the first two. */
typedef struct RegionAttributes {
    int64_t height, width, samples;
    bool largest;
} RegionAttributes;

typedef struct ThresholdsAttributes {
    int64_t leaves;
} ThresholdsAttributes;

typedef struct SpecialAttributes {
    int64_t function;
} SpecialAttributes;

/* nonzero and unique bind a symbol to their count. bitcast has CastAttributes. */
extern const OpDef op_top_k, op_nonzero, op_unique, op_nms, op_determinant, op_fft, op_random, op_region_align,
    op_region_max, op_bitcast, op_forest, op_thresholds, op_special;

enum { MAX_ROUTINE_RESULTS = 3, MAX_ROUTINE_PARAMETERS = 4 };

typedef struct RoutineResults {
    Value *at[MAX_ROUTINE_RESULTS]; /* NULL after a failure */
    Sym count;                      /* of a routine that counts; 0 after a failure */
} RoutineResults;

/* Adds the call, or folds it if its operands are small constants. */
RoutineResults build_routine(Builder *builder, const OpDef *op, Value *const *operands, const void *attributes);
/* Fills `parameters`, and returns how many there are. */
int routine_parameters(Pool *pool, const Node *node, Sym parameters[MAX_ROUTINE_PARAMETERS]);

const struct Routine *routine_of(const OpDef *op);
/* Whether its code goes in the artifact: see runtime/carried/carried.h. */
bool routine_is_carried(const OpDef *op);

#endif
