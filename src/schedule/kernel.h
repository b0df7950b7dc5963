/* A kernel computes one stored value, and the values that are fused into it, in one or more parallel loops. */
#ifndef TENON_SCHEDULE_KERNEL_H
#define TENON_SCHEDULE_KERNEL_H

#include "loop/function.h"
#include "ops/meaning.h"
#include "passes/analysis/placement.h"
#include "schedule/choice.h"
#include "target/target.h"

typedef enum {
    TENSOR_VALUE,     /* a value of the graph, perhaps a constant */
    TENSOR_PACKED,    /* constants, in this kernel's layout */
    TENSOR_TEMPORARY, /* passed from one of the kernel's stages to the next */
} TensorKind;

/* What a packed tensor is made of. Two that have the same origin, type and shape have the same elements. */
typedef struct Origin {
    const Value *weights; /* of a matmul; NULL if the tensor is not to be shared */
    int part;
} Origin;

/* Memory that a kernel is handed. */
typedef struct Tensor {
    Buffer buffer;
    TensorKind kind;
    const Value *value;
    Tabulation table; /* a packed tensor's contents; a temporary has only the shape */
    Origin origin;
} Tensor;

/* How many parts one axis of a stage's tasks has. The host decides at each launch, from the sizes and the threads of
 * that run, so the result must not depend on it. */
typedef struct Split {
    Sym least, most; /* parts; `most` wins */
    Sym others;      /* the tasks that each part makes */
    Sym worth;       /* the most tasks that the work is worth */
    int per_thread;  /* the tasks that a thread should have, for stealing to even out */
    Sym parts;       /* the symbol for the decision */
} Split;

typedef LIST(Split) Splits;

typedef struct Stage {
    Function *function;
    Splits splits;
    const char *algorithm;
    Sym flops;     /* of the plain algorithm; NULL if they are too few to matter */
    int64_t reach; /* if set, the most elements that it touches in any one tensor, as when it gathers from a table */
} Stage;

/* A value that the schedule has put in memory itself. If `row` is set, its elements are buffer[row + step * position on
 * the last axis]. Otherwise the buffer holds all of it, with its axes in `order`, or as they are if that is empty. */
typedef struct Held {
    const Value *value;
    const Buffer *buffer;
    Sym row;
    int64_t step; /* 0 means 1 */
    Ints order;
} Held;

typedef struct Tuning Tuning;

typedef struct Kernel {
    Pool *pool;
    const Target *target;
    int level;
    const Placement *placements; /* by value id */
    Tuning *tuning;              /* or NULL */
    uint64_t key;                /* under which it was tuned, or 0 */
    /* The ranked choices, best first, and the one that was taken; NULL if there was nothing to choose. */
    const Choice *choices, *chosen;
    int choice_count;
    const Value *result;
    const Value *stored;      /* the result, or the concatenation that it is computed in */
    const Buffer *output;     /* the memory of `stored` */
    LIST(const Node *) nodes; /* all that it computes, each after its operands */
    const Node *contraction;  /* the last, if any; only element-wise ops, reshapes and a last pool lead to the result */
    const Location *location;
    uint64_t features; /* that it needs, beyond the target's */
    LIST(Tensor *) tensors;
    LIST(Stage) stages;
    Splits splits; /* of the next stage */
    Sym condition; /* under which the next stages run, or NULL */
    Meaning meaning;
    /* Reads an element of the transpose of a matmul's weights from their packed form. It may give NULL, or be NULL. */
    Expr (*read_packed)(struct Kernel *kernel, const Node *matmul, const Index *index);
    LIST(Held) held;
    const Node *summed; /* the contraction that kernel_epilogue was last asked about */
    Expr sum;           /* what reading it gives */
} Kernel;

/* An element of a value, as a function of the contraction's element that it is computed from. */
typedef struct Epilogue {
    Expr sum; /* a placeholder, for scope_provide */
    Expr element;
} Epilogue;

Kernel *kernel_create(Pool *pool, const Target *target, int level, const Placement *placements, const Value *result);
/* Whether `value` is the result, or is fused into it. */
bool kernel_computes(const Kernel *kernel, const Value *value);
/* Where an element lies in a value that has memory of its own. */
Sym kernel_stored_offset(const Kernel *kernel, const Value *value, const Index *index);
/* Where in the output the result's element number `flat` goes. */
Sym kernel_output_offset(const Kernel *kernel, Sym flat);
/* Whether `value` lies in the output already, from `start` on along `axis` of the result. */
bool kernel_has_in_place(const Kernel *kernel, const Value *value, int axis, Sym start);
/* An element of the result, or of a value that it needs: loaded if that is stored, and computed if it is fused. */
Expr kernel_read(Kernel *kernel, const Value *value, const Index *index);
/* The element of `value` that follows from that of `contraction` at `index`, whose flat offset they share. The
 * placeholder varies with the variable `column`. */
Epilogue kernel_epilogue(Kernel *kernel, const Node *contraction, const Value *value, const Index *index, Sym column);
Sym held_offset(Pool *pool, const Held *held, const Index *index);
/* From now on, the value is read from there. */
void kernel_hold(Kernel *kernel, const Held *held);
/* All of a value, as kernel_read gives it. */
Tabulation kernel_tabulate(Kernel *kernel, const Value *value);
/* The first matmul of an attention kernel, or NULL for any other kernel. */
const Node *kernel_first_matmul(const Kernel *kernel);
/* Whether `value` is computed from `source` within the kernel, and is reduced there. */
bool kernel_reduces(const Kernel *kernel, const Value *value, const Node *source);
const Buffer *kernel_constant(Kernel *kernel, const Tabulation *table);
/* It is read as float32s, whatever 32-bit type the table has. */
const Buffer *kernel_packed(Kernel *kernel, const Tabulation *table);
/* The same, as elements of `dtype`, which other kernels may share. */
const Buffer *kernel_shared(Kernel *kernel, const Tabulation *table, DType dtype, Origin origin);
const Buffer *kernel_temporary(Kernel *kernel, DType dtype, const Shape *shape);
/* Returns the number of parts, for use in the next stage. It is at least 1. */
Sym kernel_split(Kernel *kernel, Split split);
/* Starts one of several ways to compute the result. Its stages run only if `condition` holds at launch. Returns false
 * if it never does. */
bool kernel_begin_variant(Kernel *kernel, Sym condition);
Function *kernel_add_stage(Kernel *kernel, Sym tasks, Sym flops, const char *algorithm);

#endif
