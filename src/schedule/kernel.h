/* A kernel computes one stored value, and the values that are fused into it, in one or more parallel loops. */
#ifndef TENON_SCHEDULE_KERNEL_H
#define TENON_SCHEDULE_KERNEL_H

#include "loop/function.h"
#include "ops/meaning.h"
#include "schedule/cpu/target.h"

typedef enum {
    TENSOR_VALUE,     /* a value of the graph, perhaps a constant */
    TENSOR_PACKED,    /* constants, as this kernel wants them */
    TENSOR_TEMPORARY, /* passed from one of the kernel's stages to the next */
} TensorKind;

/* Memory that a kernel is handed. */
typedef struct Tensor {
    Buffer buffer;
    TensorKind kind;
    const Value *value;
    Tabulation table; /* a packed tensor's contents; a temporary has only the shape */
} Tensor;

typedef struct Stage {
    Function *function;
    const char *algorithm;
    Sym flops; /* of the plain algorithm; NULL if they are too few to matter */
} Stage;

typedef struct Kernel {
    Pool *pool;
    const Target *target;
    int level;
    const Value *result;
    const Buffer *output;
    const Node *contraction; /* the one in it, if any; only element-wise ops and reshapes lead from it to the result */
    const Location *location;
    LIST(Tensor *) tensors;
    LIST(Stage) stages;
    Meaning meaning;
    Expr sum; /* what reading the contraction gives, once kernel_epilogue has taken it over */
} Kernel;

Kernel *kernel_create(Pool *pool, const Target *target, int level, const Value *result);
/* An element of the result, or of a value that it needs: loaded if that is stored, and computed if it is fused. */
Expr kernel_read(Kernel *kernel, const Value *value, const Index *index);
/* The element of the result that follows from the contraction's element at `index`, in terms of kernel->sum. That is a
 * placeholder which varies with the variable `column`. index->flat is where the element is stored. */
Expr kernel_epilogue(Kernel *kernel, const Index *index, Sym column);
const Buffer *kernel_packed(Kernel *kernel, const Tabulation *table);
const Buffer *kernel_temporary(Kernel *kernel, DType dtype, const Shape *shape);
Function *kernel_add_stage(Kernel *kernel, Sym tasks, Sym flops, const char *algorithm);

#endif
