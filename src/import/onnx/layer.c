/* Reads a node's operands and attributes. */
#include "import/onnx/layer.h"

#include "import/inputs.h"
#include "layers/rearrange.h"
#include "ops/constant.h"

#include <string.h>

Value *layer_input(const Layer *layer, int index) {
    return index < layer->input_count ? layer->inputs[index] : NULL;
}

bool layer_wants_output(const Layer *layer, int index) {
    return index < layer->output_count && layer->node->outputs.at[index][0];
}

void layer_set_output(Layer *layer, int index, Value *value) {
    if (index < layer->output_count)
        layer->outputs[index] = value;
}

Value **layer_apply(Layer *layer, const char *op, Value **inputs, int count) {
    enum { OPSET = 21 };
    Arena *arena = layer->builder->context->arena;
    const Operator *row = onnx_operator_row("", op, OPSET);
    OnnxNode node = *layer->node;
    node.outputs = (OnnxNames){0};
    while (node.outputs.count < row->max_outputs)
        LIST_PUSH(arena, node.outputs, op);
    Layer inner = *layer;
    inner.node = &node;
    inner.detail = row->detail;
    inner.opset = OPSET;
    inner.inputs = inputs;
    inner.input_count = count;
    inner.outputs = ARENA_ARRAY(arena, Value *, row->max_outputs);
    inner.output_count = row->max_outputs;
    if (!layer->builder->failed)
        inner.outputs[0] = row->translate(&inner);
    return inner.outputs;
}

Value *layer_set_outputs(Layer *layer, Value *const *values) {
    for (int i = 0; values && i < layer->output_count; i++)
        layer_set_output(layer, i, values[i]);
    return layer->outputs[0];
}

static int find_attribute(const Layer *layer, const char *name) {
    for (int i = 0; i < layer->node->attributes.count; i++)
        if (!strcmp(layer->node->attributes.at[i].name, name))
            return i;
    return -1;
}

bool layer_has(const Layer *layer, const char *name) {
    return find_attribute(layer, name) >= 0;
}

static const char *type_name(OnnxAttributeType type) {
    static const char *const names[] = {
        [ONNX_FLOAT] = "a float",   [ONNX_INT] = "an integer",          [ONNX_STRING] = "a string",
        [ONNX_TENSOR] = "a tensor", [ONNX_GRAPH] = "a graph",           [ONNX_FLOATS] = "a list of floats",
        [ONNX_TYPE] = "a type",     [ONNX_INTS] = "a list of integers", [ONNX_STRINGS] = "a list of strings",
    };
    return (int)type < COUNT_OF(names) && names[type] ? names[type] : "a value of another type";
}

/* Marks the attribute as read. Returns NULL if it is absent, or if it has another type, which `*wrong_type` names. */
static const OnnxAttribute *take_attribute(Layer *layer, const char *name, OnnxAttributeType type,
                                           const char **wrong_type) {
    int index = find_attribute(layer, name);
    if (index < 0)
        return NULL;
    layer->attribute_read[index] = true;
    const OnnxAttribute *attribute = &layer->node->attributes.at[index];
    if (attribute->type != type && attribute->type != ONNX_UNTYPED)
        *wrong_type = type_name(attribute->type);
    else if ((type == ONNX_TENSOR && !attribute->tensor) || (type == ONNX_GRAPH && !attribute->graph))
        *wrong_type = "empty";
    return *wrong_type ? NULL : attribute;
}

const OnnxAttribute *layer_attribute(Layer *layer, const char *name, OnnxAttributeType type) {
    const char *wrong_type = NULL;
    const OnnxAttribute *attribute = take_attribute(layer, name, type, &wrong_type);
    if (wrong_type)
        attribute_refuse_type(layer->builder, name, type_name(type), wrong_type);
    return attribute;
}

bool layer_fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw) {
    static const OnnxAttributeType stored[] = {[RAW_INT] = ONNX_INT,
                                               [RAW_FLAG] = ONNX_INT,
                                               [RAW_FLOAT] = ONNX_FLOAT,
                                               [RAW_STRING] = ONNX_STRING,
                                               [RAW_INTS] = ONNX_INTS};
    Layer *layer = (Layer *)reader;
    const OnnxAttribute *attribute =
        type == RAW_ANY ? NULL : take_attribute(layer, name, stored[type], &raw->wrong_type);
    if (!attribute) {
        raw->number = (float)raw->number; /* ONNX's defaults are float32, like its values */
        return layer_has(layer, name);
    }
    raw->integer = attribute->integer;
    raw->number = attribute->number;
    raw->string = attribute->string[0] ? attribute->string : raw->string;
    raw->integers.count = attribute->integers.count;
    for (int i = 0; i < attribute->integers.count && i < MAX_RANK; i++)
        raw->integers.at[i] = attribute->integers.at[i];
    return true;
}

OnnxInts layer_integers(Layer *layer, const char *name) {
    const OnnxAttribute *attribute =
        attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, ONNX_INTS) : NULL;
    return attribute ? attribute->integers : (OnnxInts){0};
}

DType layer_dtype(Layer *layer, const char *name, DType otherwise) {
    int64_t type = attribute_int(&layer->attributes, name, 0);
    if (!type && otherwise)
        return otherwise;
    const char *what = arena_format(layer->builder->context->arena, "the attribute '%s'", name);
    return attribute_require(&layer->attributes, name) ? onnx_dtype(layer->builder, type, what) : DTYPE_NONE;
}

/* Old files list a graph's initializers after its true inputs. */
static int true_input_count(const OnnxGraph *graph, int wanted) {
    int count = graph->inputs.count;
    for (int i = 0; i < graph->initializers.count; i++)
        for (int j = wanted; j < graph->inputs.count; j++)
            count -= !strcmp(graph->inputs.at[j].name, graph->initializers.at[i]->name);
    return count;
}

const OnnxGraph *layer_graph(Layer *layer, const char *name, int input_count, int output_count) {
    const OnnxAttribute *attribute =
        attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, ONNX_GRAPH) : NULL;
    if (!attribute)
        return NULL;
    OnnxGraph *graph = attribute->graph;
    int taken = true_input_count(graph, input_count);
    if (graph->inputs.count < input_count || taken > input_count)
        refuse(layer->builder, "invalid-model", "its %s must have %d inputs, but has %d", name, input_count, taken);
    if (graph->outputs.count != output_count)
        refuse(layer->builder, "invalid-model", "its %s must have %d outputs, but has %d", name, output_count,
               graph->outputs.count);
    if (layer->builder->failed)
        return NULL;
    graph->inputs.count = input_count;
    return graph;
}

Value *const *layer_walk_graph(Layer *layer, const OnnxGraph *graph, Value *const *inputs, const ValueList *carried) {
    if (layer->builder->failed)
        return NULL;
    const Location *location = layer->builder->location;
    Walk walk = {.at = onnx_graph_start(layer->importer, graph, layer->walk->at.scope)};
    walk.at.carried = carried;
    for (int i = 0; i < graph->inputs.count; i++)
        map_put_string(&walk.at.scope->values, graph->inputs.at[i].name, inputs[i]);
    Status status = onnx_walk(layer->importer, &walk);
    layer->builder->location = location;
    return status == STATUS_OK ? walk.results.at : NULL;
}

void layer_refuse_input(Layer *layer, int index, const char *name) {
    if (layer_input(layer, index))
        refuse(layer->builder, "unsupported-input", "its input %d (%s) is not supported", index, name);
}

Sizes layer_list(Layer *layer, const char *name) {
    const OnnxAttribute *attribute = layer_attribute(layer, name, ONNX_INTS);
    if (!attribute)
        return (Sizes){.name = name};
    Sym *at = ARENA_ARRAY(layer->builder->context->arena, Sym, attribute->integers.count);
    for (int i = 0; i < attribute->integers.count; i++)
        at[i] = sym_const(layer->builder->pool, attribute->integers.at[i]);
    return (Sizes){name, true, attribute->integers.count, at};
}

/* A number that arrives at run time can be anything. Saturating it lets sizes be added without overflow. */
static Sym saturate(Sym size) {
    if (size->kind != SYM_SYMBOL)
        return size;
    return sym_min(sym_max(size, sym_const(size->pool, -BEYOND_ANY_SIZE)), sym_const(size->pool, BEYOND_ANY_SIZE));
}

Sizes layer_sizes(Layer *layer, const char *name, int index, int since) {
    enum { MOST_ENTRIES = 1 << 20 };
    if (layer->opset < since)
        return layer_list(layer, name);
    Builder *builder = layer->builder;
    Value *list = layer_input(layer, index);
    Sizes sizes = {.name = name};
    if (!list || !ensure_integer(builder, list, arena_format(builder->context->arena, "the input '%s'", name)) ||
        !layer_need_static(layer, &list->shape, arena_format(builder->context->arena, "the length of '%s'", name)))
        return sizes;
    int64_t count = shape_static_count(&list->shape);
    if (list->shape.rank > 1 || count > MOST_ENTRIES)
        refuse(builder, "shape-mismatch", "the input '%s' must be a short list, but is %s", name,
               describe_type(builder, list));
    const Sym *elements = count && !list->constant_depth ? build_elements(builder, list) : NULL;
    if (builder->failed)
        return sizes;
    const void *data = count && !elements ? constant_data(builder->pool, list) : NULL;
    Sym *at = ARENA_ARRAY(builder->context->arena, Sym, count);
    for (int64_t i = 0; i < count; i++)
        at[i] = elements ? saturate(elements[i]) : sym_const(builder->pool, scalar_load(list->dtype, data, i).i);
    return (Sizes){name, true, (int)count, at};
}

Sizes layer_known_sizes(Layer *layer, const char *name, int index, int since) {
    Sizes sizes = layer_sizes(layer, name, index, since);
    for (int i = 0; i < sizes.count; i++)
        if (!sym_is_const(sizes.at[i])) {
            inputs_need_value(layer->builder, layer->importer->needs, layer->inputs[index],
                              arena_format(layer->builder->context->arena, "the input '%s'", name));
            return (Sizes){.name = name};
        }
    return sizes;
}

static bool check_present(Layer *layer, Sizes sizes) {
    if (!sizes.present)
        attribute_refuse_missing(layer->builder, sizes.name);
    return !layer->builder->failed;
}

bool layer_check_count(Layer *layer, Sizes sizes, int count) {
    return check_present(layer, sizes) && attribute_check_length(layer->builder, sizes.name, sizes.count, count);
}

Sym layer_size(Layer *layer, const char *name, int index) {
    Sizes sizes = layer_sizes(layer, name, index, 0);
    return layer_check_count(layer, sizes, 1) ? sizes.at[0] : sym_const(layer->builder->pool, 0);
}

int layer_input_axis(Layer *layer, int index, int rank) {
    Sizes axes = layer_known_sizes(layer, "axis", index, 0);
    return layer_check_count(layer, axes, 1) && axes.at ? attribute_check_axis(layer->builder, axes.at[0]->value, rank)
                                                        : 0;
}

Shape layer_shape(Layer *layer, Sizes sizes) {
    Shape shape = {0};
    if (check_present(layer, sizes) && ensure_rank_fits(layer->builder, sizes.count))
        for (; shape.rank < sizes.count; shape.rank++)
            shape.dims[shape.rank] = sizes.at[shape.rank];
    return shape;
}

Ints layer_axes(Layer *layer, Sizes sizes, int rank) {
    Ints axes = make_axes(0, sizes.present ? 0 : rank);
    for (int i = 0; i < sizes.count && !layer->builder->failed; i++)
        attribute_append_axis(layer->builder, sizes.name, sizes.at[i]->value, rank, &axes);
    return axes;
}

bool layer_need_static(Layer *layer, const Shape *shape, const char *what) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (!sym_is_const(shape->dims[axis]))
            inputs_need_sizes(layer->builder, layer->importer->needs, shape, what);
    return !layer->builder->failed;
}
