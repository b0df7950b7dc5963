/* Whether all of a program's memory is known before it runs, and how much that is. */
#include "artifact/emit/fixed.h"

#include "base/integer.h"
#include "codegen/plan/plan.h"
#include "ops/routines/routines.h"
#include "runtime/block.h"
#include "runtime/routines/routine.h"

typedef struct Survey {
    const Plan *plan;
    Arena *arena;
    FixedPlan found;
} Survey;

static void object(Survey *survey, const char *role, const char *name, const char *problem) {
    if (problem && !survey->found.obstacle)
        survey->found.obstacle = arena_format(survey->arena, "%s '%s' %s", role, name, problem);
}

static const char *problem_of(const Value *value) {
    return value->kind != KIND_TENSOR              ? "is a sequence or an optional"
           : value->dtype == DTYPE_STRING          ? "holds strings"
           : shape_static_count(&value->shape) < 0 ? "has a size that is known only at run time"
                                                   : NULL;
}

static void widen(int64_t *most, int64_t bytes) {
    *most = int_max(*most, int_round_up(bytes, BLOCK_ALIGNMENT));
}

static int64_t static_size(Survey *survey, const Node *node, Sym size) {
    if (sym_is_const(size))
        return size->value;
    object(survey, "layer", node->location->layer, "has a size that is known only at run time");
    return 0;
}

static void survey_routine(Survey *survey, const Node *node) {
    int count = node->operand_count + node->result_count;
    AbiOperand *tensors = ARENA_ARRAY(survey->arena, AbiOperand, count);
    for (int i = 0; i < count; i++) {
        const Value *value = i < node->operand_count ? node->operands[i] : node->results[i - node->operand_count];
        int64_t *dims = ARENA_ARRAY(survey->arena, int64_t, value->shape.rank);
        for (int axis = 0; axis < value->shape.rank; axis++)
            dims[axis] = static_size(survey, node, value->shape.dims[axis]);
        tensors[i] = (AbiOperand){NULL, dims, (int32_t)value->dtype, value->shape.rank};
    }
    Sym symbolic[MAX_ROUTINE_PARAMETERS];
    int64_t parameters[MAX_ROUTINE_PARAMETERS];
    for (int i = routine_parameters(survey->plan->context->pool, node, symbolic) - 1; i >= 0; i--)
        parameters[i] = static_size(survey, node, symbolic[i]);
    if (!survey->found.obstacle)
        widen(&survey->found.layout.scratch_bytes, routine_of(node->op)->plan(tensors, parameters).scratch_bytes);
    survey->found.is_random |= node->op == &op_random;
}

static void survey_region(Survey *survey, const Region *region) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->result_count; i++)
            object(survey, "the result of layer", node->location->layer, problem_of(node->results[i]));
        const Action *action = map_get_pointer(&survey->plan->actions, node);
        for (int i = 0; action && action->kernel && i < action->kernel->stages.count; i++)
            widen(&survey->found.layout.scratch_bytes, static_size(survey, node, action->launches[i].scratch_bytes));
        if (node->op->routine)
            survey_routine(survey, node);
        for (int i = 0; i < node->region_count; i++)
            survey_region(survey, node->regions[i]);
    }
}

FixedPlan fixed_plan(const Program *program) {
    const Plan *plan = program->plan;
    Survey survey = {plan, plan->context->arena, {.layout.pooled_count = plan->pooled_count}};
    FixedLayout *layout = &survey.found.layout;
    const Region *body = program->graph->body;
    for (int i = 0; i < body->parameters.count; i++)
        object(&survey, "input", body->parameters.at[i]->name, problem_of(body->parameters.at[i]));
    if (program->graph->states.count)
        object(&survey, "buffer", body->parameters.at[graph_input_count(program->graph)]->name, "is kept between runs");
    survey_region(&survey, body);
    widen(&layout->frame_bytes, program->frame_bytes);
    widen(&layout->workspace_bytes, plan->fixed_bytes);
    for (int i = 0; i < plan->transient.count && !survey.found.obstacle; i++) {
        const Storage *storage = plan->transient.at[i];
        int64_t count = shape_static_count(storage->shape);
        if (count < 0)
            survey.found.obstacle = "a loop carries a tensor whose size changes";
        else if (storage->kind == STORAGE_POOLED)
            widen(&layout->pooled_bytes, dtype_bytes(storage->dtype, count));
    }
    return survey.found;
}
