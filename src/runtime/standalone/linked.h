/* A model that is linked into the program, as `tenon compile --emit c` describes it to the runtime. */
#ifndef TENON_RUNTIME_STANDALONE_LINKED_H
#define TENON_RUNTIME_STANDALONE_LINKED_H

#include "runtime/routines/routine.h"

/* Incremented with any change to this interface. A model's source refuses to compile with another version's runtime. */
#define TENON_LINKED_VERSION 2

/* Has the assembler put a file's bytes among the constants, from `name` to `name_end`. */
#if defined(__APPLE__)
#define TENON_LINK_ASSEMBLY(name, path, alignment)                                                         \
    ".pushsection __TEXT,__const\n.balign " alignment "\n.private_extern _" name ", _" name "_end\n_" name \
    ": .incbin \"" path "\"\n_" name "_end: .byte 0\n.popsection"
#elif defined(_WIN32)
#define TENON_LINK_ASSEMBLY(name, path, alignment)                                                            \
    ".section .rdata,\"dr\"\n.balign " alignment "\n.globl " name ", " name "_end\n" name ": .incbin \"" path \
    "\"\n" name "_end: .text"
#else
#define TENON_LINK_ASSEMBLY(name, path, alignment)                                                              \
    ".pushsection .rodata." name ", \"a\"\n.balign " alignment "\n.globl " name ", " name "_end\n.hidden " name \
    ", " name "_end\n" name ": .incbin \"" path "\"\n" name "_end: .popsection"
#endif
#define TENON_LINK_FILE(name, path, alignment)             \
    __asm__(TENON_LINK_ASSEMBLY(#name, path, #alignment)); \
    __attribute__((visibility("hidden"))) extern const char name[], name##_end[]

/* All the memory of a run whose sizes are static, in this order. Each size is a multiple of 64. */
typedef struct FixedLayout {
    int64_t frame_bytes, workspace_bytes;
    int64_t pooled_count, pooled_bytes; /* a loop swaps these buffers, so all have one size */
    int64_t scratch_bytes;
} FixedLayout;

static inline int64_t fixed_layout_bytes(const FixedLayout *layout) {
    return layout->frame_bytes + layout->workspace_bytes + layout->pooled_count * layout->pooled_bytes +
           layout->scratch_bytes;
}

typedef struct LinkedVariant {
    AbiEntry entry;
    uint64_t features;
    FixedLayout layout; /* if its sizes are static */
} LinkedVariant;

typedef struct LinkedModel {
    const char *name;
    const char *weights; /* followed by an artifact's header, except on a microcontroller */
    int64_t weight_bytes, header_bytes;
    const char *end;               /* of the header, as it was linked */
    const LinkedVariant *variants; /* in the header's order */
    int variant_count;
    const RoutineRow *routines;
} LinkedModel;

/* Whether the file of weights that was linked has the size that the code was generated for. */
static inline bool linked_is_whole(const LinkedModel *linked) {
    return (uintptr_t)linked->end - (uintptr_t)linked->weights ==
           (uintptr_t)(linked->weight_bytes + linked->header_bytes);
}

/* As tenon_model_load. */
tenon_status tenon_linked_open(const LinkedModel *linked, tenon_model **model, tenon_error **error);

/* A run that needs no heap and no thread. */
typedef struct FixedRun {
    const AbiTensor *inputs;
    void *const *outputs;
    void *memory; /* aligned to 64 */
    uint64_t seed;
    uint64_t *turns; /* one for each step; NULL if no step is random */
    AbiFailure failure;
} FixedRun;

tenon_status tenon_linked_run(const LinkedModel *linked, FixedRun *run);

#endif
