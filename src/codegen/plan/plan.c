/* Questions about a plan. */
#include "codegen/plan/plan.h"

#include "passes/analysis/input_sizes.h"

bool plan_knows_at_start(const Plan *plan, Sym value) {
    return is_known_at_start(plan->input_symbols, value);
}

bool plan_stack_grows(const Node *loop, const Value *stack) {
    for (int axis = 0; axis < stack->shape.rank; axis++)
        if (symset_has(loop->binds, stack->shape.dims[axis]))
            return true;
    return false;
}
