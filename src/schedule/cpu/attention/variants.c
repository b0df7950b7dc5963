/* Describes an attention kernel, and adds a variant for few queries and one for many. */
#include "ops/ops.h"
#include "schedule/cpu/attention/attention.h"
#include "schedule/cpu/schedule.h"

enum { MAX_FEW_QUERIES = 4 };

/* Returns false if a reduction has no vector form across queries. */
static bool find_passes(Attention *a) {
    Kernel *kernel = a->kernel;
    bool has_vectors = true;
    for (int i = 0; i < kernel->nodes.count; i++) {
        const Value *value = kernel->nodes.at[i]->results[0];
        if (!kernel_reduces(kernel, value, a->scores.node))
            continue;
        if (dtype_compute(value->dtype) == DTYPE_F32)
            LIST_PUSH(kernel->pool->arena, a->passes, value);
        else
            has_vectors = false;
    }
    LIST_PUSH(kernel->pool->arena, a->passes, a->mixing.node->operands[0]);
    return has_vectors;
}

bool schedule_attention(Kernel *kernel) {
    Pool *pool = kernel->pool;
    const Node *first = kernel_first_matmul(kernel);
    if (!first || !may_have_elements(first->operands[0]))
        return false;
    Attention a = {.kernel = kernel,
                   .scores = contraction_of_matmul(pool, first, true),
                   .mixing = contraction_of_matmul(pool, kernel->contraction, true)};
    Sym is_few = find_passes(&a) ? sym_le(a.scores.rows, sym_const(pool, MAX_FEW_QUERIES)) : sym_const(pool, 1);
    Attention grouped = a;
    grouped.scores = contraction_of_matmul(pool, first, false);
    grouped.mixing = contraction_of_matmul(pool, kernel->contraction, false);
    if (kernel_begin_variant(kernel, is_few))
        attention_by_rows(grouped.scores.rows == grouped.mixing.rows ? &grouped : &a);
    if (kernel_begin_variant(kernel, sym_not(is_few)))
        attention_by_strips(&a);
    return true;
}
