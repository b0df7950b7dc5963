/* The branches and loops of the host program. */
#include "codegen/host/control.h"

#include "codegen/host/device.h"
#include "codegen/host/expression.h"
#include "codegen/host/statement.h"
#include "ops/ops.h"

/* Gives those sizes of `to` that are among `symbols` the values that they have in `from`. */
static void take_sizes(Host *host, SymSet symbols, const Value *to, const Value *from) {
    for (int axis = 0; axis < to->shape.rank; axis++)
        if (symset_has(symbols, to->shape.dims[axis]))
            host_assign(host, to->shape.dims[axis], from->shape.dims[axis]);
}

static void put_branch(Host *host, const Node *node, const Region *region, RegionWriter *put_region) {
    put_region(host, region);
    for (int i = 0; i < node->result_count; i++) {
        take_sizes(host, node->binds, node->results[i], region->results.at[i]);
        host_copy(host, host_storage(host, node->results[i]), region->results.at[i]);
    }
}

static const char *read_condition(Host *host, const Value *condition) {
    if (!condition->elements)
        host_fetch(host, condition);
    return host_element(host, condition, 0);
}

void host_if(Host *host, const Node *node, RegionWriter *put_region) {
    text_format(host->out, "  if (%s) {\n", read_condition(host, node->operands[0]));
    put_branch(host, node, node->regions[0], put_region);
    text_put(host->out, "  } else {\n");
    put_branch(host, node, node->regions[1], put_region);
    text_put(host->out, "  }\n");
}

/* Sizes that are known only after an iteration are 0 until one has run. */
static void start_stack(Host *host, const Node *loop, const Value *stack) {
    for (int axis = 0; axis < stack->shape.rank; axis++)
        if (symset_has(loop->binds, stack->shape.dims[axis]))
            host_assign(host, stack->shape.dims[axis], sym_const(host->plan->context->pool, 0));
    host_define(host, host_storage(host, stack), stack);
}

static void grow_stack(Host *host, const Node *loop, const Value *stack, const Value *part) {
    Sym counter = loop->regions[0]->counter;
    Shape shape = stack->shape;
    for (int axis = 0; axis < part->shape.rank; axis++) {
        Sym size = shape.dims[axis + 1];
        if (!symset_has(loop->binds, size))
            continue;
        text_format(host->out, "  if (!%s)\n  ", host_sym(host, counter));
        host_assign(host, size, part->shape.dims[axis]);
        host_check(host, sym_eq(size, part->shape.dims[axis]),
                   &(Failure){loop->location, "shape-mismatch",
                              "an output that it stacks changes its shape from one iteration to the next"});
    }
    shape.dims[0] = sym_plus(counter, 1);
    if (symset_has(loop->binds, stack->shape.dims[0]))
        host_assign(host, stack->shape.dims[0], shape.dims[0]);
    const char *bytes = host_bytes(host, stack->dtype, &shape);
    text_format(host->out, "  TN_TRY(tn_reserve(f, %d, %s, 1));\n", host_storage(host, stack)->number, bytes);
    host_reserve_on_device(host, host_storage(host, stack), bytes, true);
}

static void push_on_stack(Host *host, const Node *loop, const Value *stack, const Value *part) {
    if (plan_stack_grows(loop, stack))
        grow_stack(host, loop, stack, part);
    const char *bytes = host_bytes(host, part->dtype, &part->shape);
    const char *skipped = arena_format(host->arena, "%s * %s", host_sym(host, loop->regions[0]->counter), bytes);
    host_copy_bytes(host, host_storage(host, stack), skipped, part, bytes);
}

/* A next size may depend on any current one, so all are computed before one is changed. */
static void advance_sizes(Host *host, const Region *body) {
    Text values = {.arena = host->arena}, stores = values;
    for (int i = 0, count = 0; i < body->parameters.count; i++) {
        const Shape *present = &body->parameters.at[i]->shape;
        for (int axis = 0; axis < present->rank; axis++) {
            if (!symset_has(body->binds, present->dims[axis]))
                continue;
            text_format(&values, "%s, ", host_sym(host, body->results.at[i]->shape.dims[axis]));
            text_format(&stores, "  %s = next[%d];\n", host_sym(host, present->dims[axis]), count++);
        }
    }
    if (values.length)
        text_format(host->out, "  int64_t next[] = {%s};\n%s", text_string(&values), text_string(&stores));
}

/* All next values are written to their spare buffers before any swap, since one may be another's current value. */
static void advance_carried(Host *host, const Region *body, Storage *const *spares) {
    Text exchanges = {.arena = host->arena};
    for (int i = 0; i < body->parameters.count; i++) {
        const Storage *present = host_storage(host, body->parameters.at[i]);
        if (host_storage(host, body->results.at[i]) == present)
            continue;
        host_copy(host, spares[i], body->results.at[i]);
        text_format(&exchanges, "  tn_exchange(f, %d, %d);\n", present->number, spares[i]->number);
    }
    text_put(host->out, text_string(&exchanges));
    advance_sizes(host, body);
}

void host_loop(Host *host, const Node *node, RegionWriter *put_region) {
    const Region *body = node->regions[0];
    const Action *action = map_get_pointer(&host->plan->actions, node);
    for (int i = 0; i < node->operand_count; i++) {
        take_sizes(host, body->binds, body->parameters.at[i], node->operands[i]);
        host_copy(host, host_storage(host, body->parameters.at[i]), node->operands[i]);
    }
    for (int i = node->operand_count; i < node->result_count; i++)
        start_stack(host, node, node->results[i]);
    bool conditional = ((const LoopAttributes *)node->attributes)->conditional;
    const char *counter = host_sym(host, body->counter), *trips = host_sym(host, body->trips);
    text_format(host->out, "  for (%s = 0; %s < %s; %s++) {\n", counter, counter, trips, counter);
    if (conditional)
        text_format(host->out, "  if (!%s)\n    break;\n", read_condition(host, body->parameters.at[0]));
    put_region(host, body);
    for (int i = node->operand_count; i < node->result_count; i++)
        push_on_stack(host, node, node->results[i], body->results.at[i]);
    advance_carried(host, body, action->tensors);
    text_put(host->out, "  }\n");
    for (int i = 0; i < node->operand_count; i++)
        take_sizes(host, node->binds, node->results[i], body->parameters.at[i]);
}
