/* PyTorch's operators that hold graphs. Their arguments have no names. */
#include "import/torch/call.h"
#include "layers/repeat.h"

static json_t *graph_at(Call *call, int index) {
    if (index >= call->argument_count)
        return NULL;
    call->arguments[index].was_read = true;
    return json_object_get(call->arguments[index].json.body, "graph");
}

/* The tensors and numbers in the arguments from `first` up to `end`. */
static Tensors operands_in(Call *call, int first, int end) {
    Tensors operands = {0};
    for (int i = first; i < end && i < call->argument_count; i++) {
        call->arguments[i].was_read = true;
        for (int j = 0; j < call->arguments[i].items.count; j++) {
            Tensor *tensor = call_item_tensor(call->builder, &call->arguments[i].items.at[j]);
            if (!tensor)
                refuse(call->builder, "invalid-model", "an operand is None");
            LIST_PUSH(call->builder->context->arena, operands, tensor);
        }
    }
    return operands;
}

static Value *yield_all(Call *call, const Tensors *results) {
    for (int i = 0; i < results->count; i++)
        call_yield(call, results->at[i]);
    return NULL;
}

/* A `with` block, after its settings. The program states the types that autocast has chosen. */
static Value *inline_block(Call *call) {
    int index = 0;
    while (index < call->argument_count && !graph_at(call, index))
        index++;
    Tensors operands = operands_in(call, index + 1, call->argument_count);
    Tensors results = torch_walk_inner(call->importer, graph_at(call, index), &operands);
    return yield_all(call, &results);
}

/* Translates a graph on copies of its operands, so that no tensor outside a region ends up referring to a value
 * inside it. */
static ValueList apply_graph(Call *call, json_t *graph, Value *const *carried, int count, const Tensors *operands) {
    Builder *builder = call->builder;
    Arena *arena = builder->context->arena;
    Tensors inputs = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(arena, inputs, tensor_create(builder, carried[i]));
    for (int i = 0; i < operands->count && !builder->failed; i++) {
        const Tensor *outer = operands->at[i];
        Tensor own = {outer->value, .stored_as = outer->stored_as, .is_number = outer->is_number};
        LIST_PUSH(arena, inputs, arena_copy(arena, &own, sizeof own));
    }
    Tensors outputs = torch_walk_inner(call->importer, graph, &inputs);
    ValueList values = {0};
    for (int i = 0; i < outputs.count; i++)
        LIST_PUSH(arena, values, tensor_read(builder, outputs.at[i]));
    return values;
}

static Value *yield_values(Call *call, Value *const *values, int count) {
    for (int i = 0; i < count && !call->builder->failed; i++)
        call_yield_value(call, values[i]);
    return NULL;
}

static Value *as_condition(Builder *builder, Value *x) {
    return broadcast_single(builder, build_cast(builder, x, DTYPE_BOOL), 0, "the condition");
}

static Value *branch(Call *call) {
    Builder *builder = call->builder;
    Value *condition = as_condition(builder, call->self);
    json_t *graphs[] = {graph_at(call, 1), graph_at(call, 2)};
    Tensors operands = operands_in(call, 3, call->argument_count);
    Sym known = condition && condition->elements ? condition->elements[0] : NULL;
    if (known && sym_is_const(known)) {
        ValueList results = apply_graph(call, graphs[!known->value], NULL, 0, &operands);
        return yield_values(call, results.at, results.count);
    }
    Region *outer = builder->region, *regions[2];
    for (int i = 0; i < 2; i++) {
        builder->region = regions[i] = region_create(builder->context, outer);
        if (known)
            map_put_pointer(&regions[i]->guarded, i ? sym_not(known) : known, regions[i]);
        regions[i]->results = apply_graph(call, graphs[i], NULL, 0, &operands);
    }
    builder->region = outer;
    const Node *node = builder->failed ? NULL : build_if(builder, condition, regions[0], regions[1]);
    return node ? yield_values(call, node->results, node->result_count) : NULL;
}

typedef struct WhileLoop {
    Call *call;
    json_t *test, *body;
    int carried;
    Tensors others;
} WhileLoop;

static Value *goes_on(const WhileLoop *loop, Value *const *carried) {
    Builder *builder = loop->call->builder;
    ValueList verdict = apply_graph(loop->call, loop->test, carried, loop->carried, &loop->others);
    return verdict.count == 1 ? as_condition(builder, verdict.at[0])
                              : refuse(builder, "invalid-model", "its test must give one bool");
}

static void iterate(Builder *builder, void *user, Iteration *iteration) {
    const WhileLoop *loop = user;
    iteration->results = apply_graph(loop->call, loop->body, iteration->carried, loop->carried, &loop->others);
    if (iteration->results.count != loop->carried)
        refuse(builder, "invalid-model", "its body must give %d values", loop->carried);
    else
        iteration->condition = goes_on(loop, iteration->results.at);
}

static Value *while_loop(Call *call) {
    Builder *builder = call->builder;
    Tensors carried = operands_in(call, 2, 3);
    WhileLoop loop = {call, graph_at(call, 0), graph_at(call, 1), carried.count,
                      operands_in(call, 3, call->argument_count)};
    Repeat repeat = {.body = iterate, .user = &loop};
    for (int i = 0; i < carried.count; i++)
        LIST_PUSH(builder->context->arena, repeat.initial, tensor_read(builder, carried.at[i]));
    repeat.condition = goes_on(&loop, repeat.initial.at);
    Value *const *last = builder->failed ? NULL : repeat_build(builder, &repeat);
    return last ? yield_values(call, last, carried.count) : NULL;
}

static const TorchOperator rows[] = {
    {"cond", AS_GIVEN, branch, NULL},
    {"while_loop", NO_SELF, while_loop, NULL},
    {"wrap_with_autocast", NO_SELF, inline_block, NULL},
    {"wrap_with_set_grad_enabled", NO_SELF, inline_block, NULL},
};

const TorchFamily torch_control = {"higher_order.", rows, COUNT_OF(rows)};
