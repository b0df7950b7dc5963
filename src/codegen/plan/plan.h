/* The plan of a program: what the host does for each node, and where each tensor lives. */
#ifndef TENON_CODEGEN_PLAN_PLAN_H
#define TENON_CODEGEN_PLAN_PLAN_H

#include "codegen/plan/weights.h"
#include "codegen/print/print.h"
#include "codegen/tasks.h"
#include "schedule/kernel.h"

typedef enum {
    STORAGE_INPUT,       /* the caller's input `number` */
    STORAGE_OUTPUT,      /* the caller's output `number` */
    STORAGE_WEIGHT,      /* at `offset` in the stored weights, or in the packed ones */
    STORAGE_FIXED,       /* of static size: at `offset` in the workspace */
    STORAGE_INPUT_SIZED, /* sized by the inputs: the workspace's part `number`, placed as a run starts */
    STORAGE_POOLED, /* sized by data, or inside a region: the context's buffer `number`, grown when it is defined */
} StorageKind;

typedef struct Storage {
    StorageKind kind;
    DType dtype;
    const Shape *shape;
    int number;
    int64_t offset;
    int first, last;        /* the times at which it is defined and last used */
    bool is_read_on_device; /* by a kernel or a copy, if the target is a GPU */
    bool is_packed;         /* a weight that is packed at load */
} Storage;

/* A weight, before it has a place. */
typedef struct PlannedWeight {
    Storage *storage;
    Tabulation table;
    const void *plain;    /* the elements, if it is a constant as the model has it; else NULL */
    const Buffer *buffer; /* by which its kernel's later weights can read it, or NULL */
} PlannedWeight;

/* A stage of a kernel, once its loops have been printed and dropped. */
typedef struct Launch {
    int task;                /* the number of its task function */
    PrintedFunction printed; /* without that text */
    Splits splits;
    Sym count, scratch_bytes;
    int64_t flops; /* 0 if they are symbolic */
    const char *algorithm;
    int64_t reach; /* as its stage has it */
} Launch;

/* What is planned for a node. */
typedef struct Action {
    const Kernel *kernel; /* NULL if the host does the node itself, or if nothing needs to be done */
    Storage **tensors;    /* of the kernel; for a loop, where the next value of each carried one goes */
    Launch *launches;     /* one for each of the kernel's stages, which must not be read any more */
} Action;

typedef LIST(Storage *) StorageList;

typedef struct Plan {
    Context *context;
    const Graph *graph;
    Program *program;
    Tasks *tasks;
    WeightLayout *weights;
    LIST(PlannedWeight) planned_weights;
    Arena *scratch; /* for the ScratchPool of one kernel */
    int level;
    Storage **storage;     /* by value id; a reshape shares its operand's */
    Storage **destination; /* by value id: where a region's result has to end up, so that it can be made there */
    Placement *placements; /* by value id */
    const struct Subnormals *subnormals;
    Map actions;         /* by node */
    Map packed;          /* the storage of a matmul's packed weights, by their origin and their type */
    StorageList *looped; /* what the innermost loop being planned has used, or NULL */
    SymSet input_symbols;
    StorageList transient; /* all that is fixed, input-sized or pooled, by rising `first` */
    int time;
    int64_t fixed_bytes;
    int input_sized_count, pooled_count;
} Plan;

bool plan_knows_at_start(const Plan *plan, Sym value);
/* Whether the size of a loop's stacked result is known only as the loop goes on. */
bool plan_stack_grows(const Node *loop, const Value *stack);

#endif
