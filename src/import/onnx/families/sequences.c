/* ONNX's operators on sequences and optionals. */
#include "import/inputs.h"
#include "import/onnx/layer.h"
#include "layers/containers.h"
#include "layers/repeat.h"
#include "layers/split.h"

/* Beyond this length, a map over a known sequence is a loop and not a copy of its body for each tensor. */
enum { MAX_UNROLLED_MAP = 64 };

static bool ensure_kind(Layer *layer, const Value *value, Kind kind, const char *what) {
    if (value->kind != kind)
        refuse(layer->builder, "type-mismatch", "%s must be a %s, but is %s", what,
               kind == KIND_TENSOR ? "tensor" : "sequence", describe_type(layer->builder, value));
    return !layer->builder->failed;
}

/* One integer, from an input that may be left out. */
static Sym read_number(Layer *layer, int index, const char *what, Sym otherwise) {
    Builder *builder = layer->builder;
    Value *input = layer_input(layer, index);
    if (!input || !ensure_kind(layer, input, KIND_TENSOR, what) || !ensure_integer(builder, input, what))
        return otherwise;
    const Sym *elements = build_elements(builder, broadcast_single(builder, input, 0, what));
    return elements ? *elements : otherwise;
}

static bool need_rank(Layer *layer, const Value *container) {
    if (container->kind != KIND_TENSOR && container->shape.rank == ANY_RANK)
        inputs_need_rank(layer->builder, layer->importer->needs);
    return !layer->builder->failed;
}

static Value *take(Layer *layer, Value *sequence, Sym position) {
    if (layer->builder->failed ||
        !((sequence_contents(sequence) && sym_is_const(position)) || need_rank(layer, sequence)))
        return NULL;
    return sequence_at(layer->builder, sequence, position);
}

static Value *empty(Layer *layer) {
    return sequence_create(layer->builder, layer_dtype(layer, "dtype", DTYPE_F32), NULL, 0);
}

static Value *construct(Layer *layer) {
    return sequence_create(layer->builder, layer->inputs[0]->dtype, layer->inputs, layer->input_count);
}

static Value *insert(Layer *layer) {
    return sequence_insert(layer->builder, layer->inputs[0], layer->inputs[1],
                           read_number(layer, 2, "the position", NULL));
}

static Value *erase(Layer *layer) {
    Sym position = read_number(layer, 1, "the position", sym_const(layer->builder->pool, -1));
    return sequence_erase(layer->builder, layer->inputs[0], position);
}

static Value *at(Layer *layer) {
    return take(layer, layer->inputs[0], read_number(layer, 1, "the position", NULL));
}

static Value *length(Layer *layer) {
    Sym count = sequence_length(layer->builder, layer->inputs[0]);
    return count ? make_size(layer->builder, count, DTYPE_I64) : NULL;
}

static Value *split(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *sizes = layer_input(layer, 1);
    int axis = attribute_axis(&layer->attributes, "axis", 0, x->shape.rank);
    bool keeps_axis = attribute_flag(&layer->attributes, "keepdims", true);
    if (!sizes || sizes->shape.rank == 0) {
        Sym size = read_number(layer, 1, "the input 'split'", sym_const(builder->pool, 1));
        /* PyTorch exports unbind with a split size of 1, and expects 'keepdims' to apply even though a size is
         * given. */
        return sequence_split_evenly(builder, x, axis, size, !keeps_axis && sym_is(size, 1));
    }
    bool is_list =
        ensure_rank(builder, sizes, 1, "the input 'split'") && ensure_integer(builder, sizes, "the input 'split'");
    return is_list ? sequence_split(builder, x, axis, sizes) : NULL;
}

static Value *join(Layer *layer) {
    Value *sequence = layer->inputs[0];
    bool stacks = attribute_flag(&layer->attributes, "new_axis", false);
    if (!attribute_require(&layer->attributes, "axis") || !ensure_kind(layer, sequence, KIND_SEQUENCE, "the input") ||
        !need_rank(layer, sequence))
        return NULL;
    if (sequence->shape.rank == NO_RANK)
        return refuse(layer->builder, "index-out-of-range", "the sequence is empty");
    return sequence_join(layer->builder, sequence,
                         attribute_axis(&layer->attributes, "axis", 0, sequence->shape.rank + stacks), stacks);
}

/* SequenceMap. */

typedef struct Mapping {
    Layer *layer;
    const OnnxGraph *graph;
} Mapping;

static Value *const *map_one(const Mapping *mapping, Sym position) {
    Layer *layer = mapping->layer;
    Value **inputs = ARENA_ARRAY(layer->builder->context->arena, Value *, layer->input_count);
    for (int i = 0; i < layer->input_count; i++)
        inputs[i] = layer->inputs[i]->kind == KIND_TENSOR ? layer->inputs[i] : take(layer, layer->inputs[i], position);
    return layer_walk_graph(layer, mapping->graph, inputs, NULL);
}

static void map_body(Builder *builder, void *user, Iteration *iteration) {
    const Mapping *mapping = user;
    Value *const *outputs = map_one(mapping, iteration->counter);
    for (int i = 0; outputs && i < mapping->graph->outputs.count; i++)
        LIST_PUSH(builder->context->arena, iteration->results,
                  sequence_insert(builder, iteration->carried[i], outputs[i], NULL));
}

/* Only the body knows the element types of the results, so it is first built in a region that is then dropped. */
static ValueList empty_results(const Mapping *mapping, Sym count, bool unrolls) {
    Builder *builder = mapping->layer->builder;
    Region *trial = builder->region = region_create(builder->context, builder->region);
    region_add_counter(builder->context, trial, count);
    Value *const *outputs = map_one(mapping, unrolls ? sym_const(builder->pool, 0) : trial->counter);
    builder->region = trial->parent;
    ValueList results = {0};
    for (int i = 0; outputs && i < mapping->graph->outputs.count; i++)
        LIST_PUSH(builder->context->arena, results, sequence_create(builder, outputs[i]->dtype, NULL, 0));
    return results;
}

static Value *map(Layer *layer) {
    Builder *builder = layer->builder;
    Mapping mapping = {layer, layer_graph(layer, "body", layer->input_count, layer->output_count)};
    Sym count = sequence_length(builder, layer->inputs[0]);
    for (int i = 1; i < layer->input_count; i++) {
        Sym other = layer->inputs[i]->kind == KIND_TENSOR ? count : sequence_length(builder, layer->inputs[i]);
        (void)ENSURE(builder, sym_eq(count, other), "shape-mismatch", "its sequences differ in length");
    }
    if (builder->failed)
        return NULL;
    bool unrolls = sym_is_const(count) && count->value <= MAX_UNROLLED_MAP;
    Repeat repeat = {count, NULL, empty_results(&mapping, count, unrolls), map_body, &mapping};
    return layer_set_outputs(layer, unrolls ? repeat_unrolled(builder, &repeat) : repeat_build(builder, &repeat));
}

/* Optionals. */

static Value *optional(Layer *layer) {
    const OnnxAttribute *type = layer_attribute(layer, "type", ONNX_TYPE);
    if (layer_input(layer, 0))
        return optional_create(layer->builder, layer->inputs[0]);
    if (!type || !type->declared)
        return refuse(layer->builder, "invalid-attribute", "it needs an input, or else the attribute 'type'");
    if (type->declared->unsupported || type->declared->kind & KIND_OPTIONAL)
        return refuse(layer->builder, "unsupported-type", "its 'type' must be a tensor or a sequence of them");
    DType dtype = onnx_dtype(layer->builder, type->declared->type, "the attribute 'type'");
    return optional_absent(layer->builder, dtype, type->declared->kind == KIND_SEQUENCE);
}

static Value *has_element(Layer *layer) {
    Builder *builder = layer->builder;
    Sym has = layer_input(layer, 0) ? optional_has(builder, layer->inputs[0]) : sym_const(builder->pool, 0);
    return has ? build_symbols(builder, DTYPE_BOOL, &(Shape){0}, &has) : NULL;
}

static Value *get_element(Layer *layer) {
    Value *input = layer->inputs[0];
    return input->kind & KIND_SEQUENCE || need_rank(layer, input) ? optional_get(layer->builder, input) : NULL;
}

static const Operator rows[] = {
    {"ConcatFromSequence", 11, 1, 1, 1, CONTAINERS, join, NULL},
    {"Optional", 15, 0, 1, 1, CONTAINERS, optional, NULL},
    {"OptionalGetElement", 15, 1, 1, 1, CONTAINERS, get_element, NULL},
    {"OptionalHasElement", 15, 1, 1, 1, CONTAINERS, has_element, NULL},
    {"OptionalHasElement", 18, 0, 1, 1, CONTAINERS, has_element, NULL},
    {"SequenceAt", 11, 2, 2, 1, CONTAINERS, at, NULL},
    {"SequenceConstruct", 11, 1, MANY, 1, 0, construct, NULL},
    {"SequenceEmpty", 11, 0, 0, 1, 0, empty, NULL},
    {"SequenceErase", 11, 1, 2, 1, CONTAINERS, erase, NULL},
    {"SequenceInsert", 11, 2, 3, 1, CONTAINERS, insert, NULL},
    {"SequenceLength", 11, 1, 1, 1, CONTAINERS, length, NULL},
    {"SequenceMap", 17, 1, MANY, MANY, CONTAINERS, map, NULL},
    {"SplitToSequence", 11, 1, 2, 1, 0, split, NULL},
};

const OperatorFamily onnx_sequences = {"", rows, COUNT_OF(rows)};
