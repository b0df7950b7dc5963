/* The part of the host program that calls the runtime's routines. */
#include "codegen/host/routine.h"

#include "codegen/carried_units.h"
#include "codegen/host/expression.h"
#include "codegen/host/statement.h"
#include "ops/routines/routines.h"

static void put_syms(Host *host, const Sym *values, int count) {
    text_put(host->out, "(int64_t[]){");
    for (int i = 0; i < count; i++)
        text_format(host->out, "%s, ", host_sym(host, values[i]));
    text_put(host->out, "0}");
}

static void put_tensors(Host *host, Value *const *values, int count, Step *step) {
    for (int i = 0; i < count; i++) {
        const Value *value = values[i];
        text_format(host->out, "{%s, ", host_data(host, value));
        put_syms(host, value->shape.dims, value->shape.rank);
        text_format(host->out, ", %d, %d}, ", (int)value->dtype, value->shape.rank);
        int64_t elements = shape_static_count(&value->shape);
        step->bytes = elements < 0 || step->bytes < 0 ? -1 : step->bytes + dtype_bytes(value->dtype, elements);
    }
}

static void note_routine(Host *host, const OpDef *op) {
    Program *program = host->plan->program;
    for (int i = 0; i < program->routines.count; i++)
        if (program->routines.at[i] == op)
            return;
    LIST_PUSH(host->arena, program->routines, op);
}

void host_call_routine(Host *host, const Node *node) {
    Program *program = host->plan->program;
    for (int i = 0; i < node->result_count; i++)
        host_define(host, host_storage(host, node->results[i]), node->results[i]);
    Step step = {.layers = node->location->layer, .algorithm = node->op->name, .node = node};
    note_routine(host, node->op);
    if (routine_is_carried(node->op))
        text_format(host->out, "  TN_TRY(" CARRIED_FUNCTION, node->op->routine);
    else
        text_put(host->out, "  TN_TRY(f->run->services->call");
    text_format(host->out, "(f->run, %d, &(AbiCall){%d, (AbiOperand[]){", program->steps.count, node->op->routine);
    put_tensors(host, node->operands, node->operand_count, &step);
    put_tensors(host, node->results, node->result_count, &step);
    text_put(host->out, "}, ");
    Failure failure = node->op->bad_value ? (Failure){node->location, "invalid-value", node->op->bad_value}
                                          : (Failure){node->location, "index-out-of-range", "an index is out of range"};
    Sym parameters[MAX_ROUTINE_PARAMETERS];
    put_syms(host, parameters, routine_parameters(host->plan->context->pool, node, parameters));
    text_format(host->out, ", %s%s, &(AbiFailure)%s}));\n", node->binds.count ? "&" : "0",
                node->binds.count ? host_sym(host, node->binds.at[0]) : "", host_failure(host, &failure));
    step.bytes = step.bytes < 0 ? 0 : step.bytes;
    LIST_PUSH(host->arena, program->steps, step);
}
