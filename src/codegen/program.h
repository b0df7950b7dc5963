/* A generated program: C source, weights, and what the artifact's header says about it. */
#ifndef TENON_CODEGEN_PROGRAM_H
#define TENON_CODEGEN_PROGRAM_H

#include "base/output.h"
#include "loop/evaluate.h"
#include "ops/custom/custom.h"
#include "target/target.h"

#define PROGRAM_ENTRY "tenon_entry_0"       /* an AbiEntry */
#define PROGRAM_PACKINGS "tenon_packings_0" /* an array of AbiPacking, if it has any */

typedef struct Tuning Tuning;

/* A complete C file. */
typedef struct SourceUnit {
    const char *text;
    bool is_host;         /* runs once for each kernel, so it is compiled for compile time, not for speed */
    bool is_shared;       /* by all variants */
    bool is_custom;       /* the user's operators */
    const Target *target; /* if it is not the program's */
} SourceUnit;

/* A tensor in the weights section, evaluated only as it is written. Gaps between them are zero. */
typedef struct Weight {
    int64_t offset;
    Tabulation table;
    bool is_source; /* only packing reads it */
} Weight;

/* A range of the stored weights, or of those that are packed at load. */
typedef struct PackingOperand {
    int64_t offset, bytes;
    bool is_packed;
} PackingOperand;

/* A parallel loop that the loader runs, to make one weight from others. */
typedef struct PackingStep {
    int task;
    int64_t count;
    LIST(PackingOperand) operands;
} PackingStep;

/* A parallel loop of the host program, as a profile shows it. Figures are 0 where shapes are dynamic. */
typedef struct Step {
    const char *layers;    /* the user's names */
    const char *algorithm; /* such as "conv 3x3, tile 8x48" */
    int64_t flops, bytes;
    uint64_t key;       /* its kernel's */
    const Node *node;   /* the stored node that it is for */
    const char *source; /* of its task, or NULL */
} Step;

/* The user's own text, for the header. */
typedef struct MetadataEntry {
    const char *key, *value;
} MetadataEntry;
typedef LIST(MetadataEntry) Metadata;

typedef struct Program {
    const Graph *graph; /* for the signature */
    const Target *target;
    uint64_t features; /* that its kernels need, beyond the target's */
    Tuning *tuning;    /* or NULL */
    const struct Plan *plan;
    LIST(SourceUnit) units;
    LIST(const char *) modules; /* a GPU's kernels, in its own language */
    const Node *unbound;        /* one whose kernel reads a loop variable outside its loop, which is a bug; or NULL */
    const char *float64_layer;  /* the first whose kernel needs the device to have float64, or NULL */
    LIST(Weight) weights;       /* by rising offset */
    int64_t weight_bytes;
    LIST(int64_t) initial_states; /* where each starts among the weights, or -1 for zeros */
    LIST(PackingStep) packings;
    int64_t packed_bytes; /* of the weights that those make */
    LIST(Step) steps;
    LIST(const char *) declarations; /* of the custom operators that it calls */
    LIST(const OpDef *) routines;    /* that it calls, once each */
    ReadFiles read;                  /* what it was made from, which nothing may be written over */
    Metadata metadata;
    int task_count;
    int64_t frame_bytes; /* the host program's own state */
    /* The variant that a CPU runs in preference to this one, or NULL. Its weights are the start of this one's. */
    const struct Program *better;
} Program;

/* A copy to which units can be added. */
static inline Program *program_copy(Arena *arena, const Program *program) {
    Program *copy = arena_copy(arena, program, sizeof *program);
    copy->units.at = arena_copy(arena, program->units.at, (size_t)program->units.count * sizeof(SourceUnit));
    copy->units.capacity = copy->units.count;
    return copy;
}

#endif
