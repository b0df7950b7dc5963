/* Branches, loops and lists, as Tenon's frontend records them (python/tenon/_frontends/torch/regions.py).
 *
 * The trace is flat, with marker nodes around each region: begin_if, begin_else and end_if; or begin_loop and end_loop.
 * A marker that opens a region gives a token, which is a loop's counter, and then its own copy of each operand. Each
 * marker's "sizes" only tell PyTorch the shapes of its results. */
#include "import/torch/call.h"
#include "layers/containers.h"
#include "layers/repeat.h"

#include <string.h>

static const json_t *node_at(const TorchWalk *walk, size_t index) {
    return json_array_get(json_object_get(walk->graph, "nodes"), index);
}

/* The index of the next marker at this depth, which must be `wanted`. */
static size_t find_marker(Call *call, size_t index, const char *wanted) {
    for (int depth = 0; index < call->walk->end; index++) {
        const char *name = torch_find_operator(call->importer, node_at(call->walk, index)).name;
        bool ends = !strncmp(name, "tenon.end_", strlen("tenon.end_"));
        if (!depth && !strcmp(name, wanted))
            return index;
        if (!depth && ends)
            break;
        depth += !strcmp(name, "tenon.begin_if") + !strcmp(name, "tenon.begin_loop") - ends;
    }
    refuse(call->builder, "invalid-model", "it has no %s", wanted);
    return call->walk->end;
}

static Argument decode(Builder *builder, const json_t *node, const char *name, Names *references) {
    const json_t *inputs = json_object_get(node, "inputs");
    Argument argument = {.name = name};
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (!strcmp(program_text(json_array_get(inputs, i), "name"), name))
            call_decode(builder, json_object_get(json_array_get(inputs, i), "arg"), &argument, references);
    return argument;
}

/* The tensors in an argument of another marker. None gives NULL. */
static ValueList read_values(Call *call, TorchWalk *walk, const json_t *node, const char *name) {
    Builder *builder = call->builder;
    Names references = {0};
    ValueList values = {0};
    decode(builder, node, name, &references);
    for (int i = 0; i < references.count && !builder->failed; i++) {
        Tensor *tensor = references.at[i] ? torch_look_up(call->importer, walk, references.at[i]) : NULL;
        LIST_PUSH(builder->context->arena, values, tensor ? tensor_read(builder, tensor) : NULL);
    }
    return builder->failed ? (ValueList){0} : values;
}

static ValueList read_all_values(Call *call, TorchWalk *walk, const json_t *node, const char *name) {
    ValueList values = read_values(call, walk, node, name);
    for (int i = 0; i < values.count; i++)
        if (!values.at[i])
            refuse(call->builder, "invalid-model", "its argument '%s' holds None", name);
    return call->builder->failed ? (ValueList){0} : values;
}

static Value *read_scalar(Call *call, TorchWalk *walk, const json_t *node, const char *name, DType dtype) {
    ValueList values = read_all_values(call, walk, node, name);
    if (values.count != 1 || values.at[0]->kind != KIND_TENSOR)
        return refuse(call->builder, "invalid-model", "its argument '%s' must be one tensor", name);
    return broadcast_single(call->builder, build_cast(call->builder, values.at[0], dtype), 0, name);
}

/* A region's nodes lie between the markers `first` and `end`. */
typedef struct Extent {
    size_t first, end;
    Region *outside;
} Extent;

/* Translates the nodes in the builder's region. */
static TorchWalk walk_region(Call *call, Extent extent, Value *token, const ValueList *operands) {
    Builder *builder = call->builder;
    TorchWalk walk = torch_walk_region(call->importer, call->walk, extent.outside);
    Names names = torch_result_names(builder->context->arena, node_at(call->walk, extent.first));
    if (names.count != 1 + operands->count)
        refuse(builder, "invalid-model", "it has %d results for %d operands", names.count, operands->count);
    for (int i = 0; i <= operands->count && !builder->failed; i++)
        if (names.at[i])
            map_put_string(&walk.tensors, names.at[i], tensor_create(builder, i ? operands->at[i - 1] : token));
    walk.next = extent.first + 1;
    walk.end = extent.end;
    const Location *location = builder->location;
    if (!builder->failed && torch_walk(call->importer, &walk) == STATUS_OK)
        builder->location = location;
    return walk;
}

/* The walk goes on after the closing marker, whose results become the call's. */
static const json_t *skip_to(Call *call, size_t end) {
    for (int i = 0; i < call->argument_count; i++)
        call->arguments[i].was_read = true;
    if (call->builder->failed)
        return NULL;
    const json_t *node = node_at(call->walk, end);
    call->walk->next = end + 1;
    call->result_names = torch_result_names(call->builder->context->arena, node);
    return node;
}

/* What a branch gives for a result that is never read after it: zeros, with no elements along a dynamic axis. */
static Value *placeholder(Call *call, int index) {
    Builder *builder = call->builder;
    const json_t *description = call_result_description(call, index), *sizes = json_object_get(description, "sizes");
    DType dtype = program_dtype(builder, description, "its result");
    if (!ensure_rank_fits(builder, (int64_t)json_array_size(sizes)))
        return NULL;
    Shape shape = {.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape.rank; axis++) {
        json_t *size = json_array_get(sizes, (size_t)axis);
        shape.dims[axis] = sym_const(builder->pool, torch_size_formula(size) ? 0 : program_example_size(size));
    }
    return broadcast_expand(builder, build_scalar(builder, dtype, 0, (Scalar){0}), &shape);
}

/* The results start with a token, as those of every marker do. */
static ValueList walk_branch(Call *call, Extent extent, const json_t *end, const char *results) {
    Builder *builder = call->builder;
    Region *inside = builder->region;
    builder->region = extent.outside;
    ValueList operands = read_all_values(call, call->walk, node_at(call->walk, extent.first), "operands");
    builder->region = inside;
    TorchWalk walk = walk_region(call, extent, make_size(builder, sym_const(builder->pool, 0), DTYPE_I64), &operands);
    ValueList values = read_values(call, &walk, end, results);
    for (int i = 0; i < values.count; i++)
        values.at[i] = values.at[i] ? values.at[i] : placeholder(call, 1 + i);
    return values;
}

static Value *yield_after_token(Call *call, Value *const *values, int count) {
    call_yield_value(call, make_size(call->builder, sym_const(call->builder->pool, 0), DTYPE_I64));
    for (int i = 0; i < count && !call->builder->failed; i++)
        call_yield_value(call, values[i]);
    return NULL;
}

static Value *begin_if(Call *call) {
    static const char *const results[] = {"then_results", "else_results"};
    Builder *builder = call->builder;
    Region *outside = builder->region, *regions[2];
    size_t marks[3] = {call->walk->next - 1, find_marker(call, call->walk->next, "tenon.begin_else")};
    marks[2] = find_marker(call, marks[1] + 1, "tenon.end_if");
    Value *condition = read_scalar(call, call->walk, node_at(call->walk, marks[0]), "condition", DTYPE_BOOL);
    const json_t *end = skip_to(call, marks[2]);
    if (!end)
        return NULL;
    Sym known = condition->elements ? condition->elements[0] : NULL;
    if (known && sym_is_const(known)) {
        int taken = !known->value;
        ValueList values = walk_branch(call, (Extent){marks[taken], marks[taken + 1], outside}, end, results[taken]);
        return yield_after_token(call, values.at, values.count);
    }
    for (int i = 0; i < 2 && !builder->failed; i++) {
        builder->region = regions[i] = region_create(builder->context, outside);
        if (known)
            map_put_pointer(&regions[i]->guarded, i ? sym_not(known) : known, regions[i]);
        regions[i]->results = walk_branch(call, (Extent){marks[i], marks[i + 1], outside}, end, results[i]);
    }
    builder->region = outside;
    const Node *node = builder->failed ? NULL : build_if(builder, condition, regions[0], regions[1]);
    return node ? yield_after_token(call, node->results, node->result_count) : NULL;
}

typedef struct Loop {
    Call *call;
    Extent extent;
    ValueList operands;
    Argument carried; /* the indices of the operands that the body replaces */
} Loop;

static void iterate(Builder *builder, void *user, Iteration *iteration) {
    const Loop *loop = user;
    const json_t *end = node_at(loop->call->walk, loop->extent.end);
    ValueList operands = loop->operands;
    operands.at = ARENA_ARRAY(builder->context->arena, Value *, operands.count);
    for (int i = 0; i < operands.count; i++)
        operands.at[i] = loop->operands.at[i];
    for (int i = 0; i < loop->carried.items.count; i++)
        operands.at[loop->carried.items.at[i].literal.i] = iteration->carried[i];
    TorchWalk walk =
        walk_region(loop->call, loop->extent, make_size(builder, iteration->counter, DTYPE_I64), &operands);
    iteration->results = read_all_values(loop->call, &walk, end, "nexts");
    iteration->condition = read_scalar(loop->call, &walk, end, "condition", DTYPE_BOOL);
    if (iteration->results.count != loop->carried.items.count)
        refuse(builder, "invalid-model", "its body must give %d values", loop->carried.items.count);
}

static Value *begin_loop(Call *call) {
    Builder *builder = call->builder;
    Loop loop = {
        call, .extent = {call->walk->next - 1, find_marker(call, call->walk->next, "tenon.end_loop"), builder->region}};
    const json_t *begin = node_at(call->walk, loop.extent.first);
    Repeat repeat = {
        .condition = read_scalar(call, call->walk, begin, "condition", DTYPE_BOOL), .body = iterate, .user = &loop};
    repeat.trips = sym_max(call_size(call, "trips", 0), sym_const(builder->pool, 0));
    loop.operands = read_all_values(call, call->walk, begin, "operands");
    loop.carried = decode(builder, skip_to(call, loop.extent.end), "carried", &(Names){0});
    for (const Item *item = loop.carried.items.at; item < loop.carried.items.at + loop.carried.items.count; item++) {
        if (item->dtype != DTYPE_I64 || item->literal.i < 0 || item->literal.i >= loop.operands.count)
            return refuse(builder, "invalid-model", "it carries an operand that it does not have");
        LIST_PUSH(builder->context->arena, repeat.initial, loop.operands.at[item->literal.i]);
    }
    Value *const *last = builder->failed ? NULL : repeat_build(builder, &repeat);
    return last ? yield_after_token(call, last, repeat.initial.count) : NULL;
}

static Value *stray_marker(Call *call) {
    return refuse(call->builder, "invalid-model", "it is in no branch or loop that it could end");
}

/* A list that grows at run time is a sequence. To PyTorch it is a tensor of the same element type. */

static Value *list_operand(Call *call) {
    call_ignore(call, "sizes");
    Value *list = call_value(call, "list");
    return list && list->kind != KIND_SEQUENCE ? refuse(call->builder, "invalid-model", "it needs a list") : list;
}

static Value *create_list(Call *call) {
    call_ignore(call, "like");
    return sequence_create(call->builder, call->result_type, NULL, 0);
}

static Value *append(Call *call) {
    Value *list = list_operand(call), *item = call_value(call, "item");
    return call->builder->failed ? NULL : sequence_insert(call->builder, list, item, NULL);
}

static Value *list_length(Call *call) {
    Value *list = list_operand(call);
    Sym length = list ? sequence_length(call->builder, list) : NULL;
    return length ? make_size(call->builder, length, DTYPE_I64) : NULL;
}

static Value *list_item(Call *call) {
    Value *list = list_operand(call);
    Sym index = call_size(call, "index", 0);
    return call->builder->failed ? NULL : sequence_at(call->builder, list, index);
}

static Value *join(Call *call) {
    Value *list = list_operand(call);
    int64_t rank = (int64_t)json_array_size(json_object_get(call_result_description(call, 0), "sizes"));
    int axis = ensure_rank_fits(call->builder, rank) ? attribute_axis(&call->attributes, "dim", 0, (int)rank) : 0;
    bool stacks = attribute_flag(&call->attributes, "stacks", false);
    return call->builder->failed ? NULL : sequence_join(call->builder, list, axis, stacks);
}

static const TorchOperator rows[] = {
    {"begin_else", NO_SELF, stray_marker, NULL}, {"begin_if", NO_SELF, begin_if, NULL},
    {"begin_loop", NO_SELF, begin_loop, NULL},   {"end_if", NO_SELF, stray_marker, NULL},
    {"end_loop", NO_SELF, stray_marker, NULL},   {"list_append", NO_SELF, append, NULL},
    {"list_create", NO_SELF, create_list, NULL}, {"list_item", NO_SELF, list_item, NULL},
    {"list_join", NO_SELF, join, NULL},          {"list_length", NO_SELF, list_length, NULL},
};

const TorchFamily torch_regions = {FRONTEND_PREFIX, rows, COUNT_OF(rows)};
