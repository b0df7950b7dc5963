/* The calls of custom operators in the host program. */
#include "codegen/host/custom.h"

#include "codegen/host/expression.h"
#include "codegen/host/statement.h"
#include "ops/custom/custom.h"

#include <string.h>

static int number_declaration(Host *host, const char *declaration) {
    Program *program = host->plan->program;
    for (int i = 0; i < program->declarations.count; i++)
        if (!strcmp(program->declarations.at[i], declaration))
            return i;
    text_format(&host->functions, "\nextern tenon_operator *const tenon_operator_%d;\n", program->declarations.count);
    LIST_PUSH(host->arena, program->declarations, declaration);
    return program->declarations.count - 1;
}

static void put_operands(Host *host, Value *const *values, int count) {
    text_put(host->out, "(tenon_operand[]){");
    for (int i = 0; i < count; i++) {
        const Shape *shape = &values[i]->shape;
        text_format(host->out, "{%s, (int64_t[]){", host_data(host, values[i]));
        for (int axis = 0; axis < shape->rank; axis++)
            text_format(host->out, "%s, ", host_sym(host, shape->dims[axis]));
        text_format(host->out, "0}, %s, %d, %d}, ", host_sym(host, shape_count(host->plan->context->pool, shape)),
                    (int)values[i]->dtype, shape->rank);
    }
    text_put(host->out, "{0}}, ");
}

void host_call_custom(Host *host, const Node *node) {
    const CustomAttributes *custom = node->attributes;
    Program *program = host->plan->program;
    int inputs = (int)custom->inputs, attributes = node->operand_count - inputs;
    for (int i = 0; i < node->result_count; i++)
        host_define(host, host_storage(host, node->results[i]), node->results[i]);
    text_format(host->out, "  TN_TRY(tn_operate(f, %d, tenon_operator_%d, &(tenon_call){", program->steps.count,
                number_declaration(host, custom->declaration));
    put_operands(host, node->operands, inputs);
    put_operands(host, node->operands + inputs, attributes);
    put_operands(host, node->results, node->result_count);
    text_format(host->out, "%d, %d, %d}, &(AbiFailure)%s));\n", inputs, attributes, node->result_count,
                host_failure(host, &(Failure){node->location, "operator-failed", ""}));
    LIST_PUSH(host->arena, program->steps,
              (Step){.layers = node->location->layer, .algorithm = "custom", .node = node});
}
