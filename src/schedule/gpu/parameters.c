/* OpenCL promises a kernel only 1,024 bytes of parameters, and each tensor takes 16. Where fusion has gathered more
 * tensors than that, some of the fused values are stored after all. */
#include "ops/ops.h"
#include "schedule/gpu/schedule.h"

enum { MOST_TENSORS = 40 }; /* which leaves room for an epilogue's own, and for sizes */

typedef struct Reads {
    int tensors; /* those that several paths lead to count several times */
    bool has_contraction;
} Reads;

static bool is_tensor(const Kernel *kernel, const Value *value) {
    return !kernel_computes(kernel, value) && !(value->constant_depth && shape_static_count(&value->shape) == 1);
}

static size_t count_tensors(const Kernel *kernel) {
    Map seen = {.arena = kernel->pool->nodes};
    for (int i = 0; i < kernel->nodes.count; i++)
        for (int j = 0; j < kernel->nodes.at[i]->operand_count; j++)
            if (is_tensor(kernel, kernel->nodes.at[i]->operands[j]))
                map_put_pointer(&seen, kernel->nodes.at[i]->operands[j], kernel);
    return seen.count;
}

/* `known` has the Reads of each fused value before the node. */
static Reads limit_reads(Kernel *kernel, const Node *node, const Map *known) {
    for (;;) {
        Reads reads = {0, node->op->kind == OP_CONTRACTION}, *widest = NULL;
        const Value *stored = NULL;
        for (int i = 0; i < node->operand_count; i++) {
            Reads *own = (Reads *)map_get_pointer(known, node->operands[i]);
            reads.tensors += own ? own->tensors : is_tensor(kernel, node->operands[i]);
            reads.has_contraction |= own && own->has_contraction;
            if (own && !own->has_contraction && own->tensors > (widest ? widest->tensors : 1)) {
                widest = own;
                stored = node->operands[i];
            }
        }
        if (reads.tensors <= MOST_TENSORS || !widest || node->op == &op_concat)
            return reads;
        gpu_store_fused(kernel, stored, dtype_compute(stored->dtype));
        widest->tensors = 1;
    }
}

void gpu_limit_parameters(Kernel *kernel) {
    Map known = {.arena = kernel->pool->nodes};
    for (int i = 0, count = count_tensors(kernel) > MOST_TENSORS ? kernel->nodes.count : 0; i < count; i++) {
        Reads reads = limit_reads(kernel, kernel->nodes.at[i], &known);
        map_put_pointer(&known, kernel->nodes.at[i]->results[0], arena_copy(known.arena, &reads, sizeof reads));
    }
}
