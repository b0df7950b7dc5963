/* ONNX's Loop and Scan. The types that a body declares are hints, like those of any other inner value. */
#include "import/onnx/layer.h"
#include "layers/rearrange.h"
#include "layers/repeat.h"

static void add_values(Builder *builder, ValueList *list, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        LIST_PUSH(builder->context->arena, *list, values[i]);
}

/* The layer's inputs from `begin` to `end`, of which none may be left out. */
static ValueList read_inputs(Layer *layer, int begin, int end) {
    for (int i = begin; i < end; i++)
        if (!layer->inputs[i])
            refuse(layer->builder, "invalid-model", "input %d cannot be left out", i);
    ValueList list = {0};
    add_values(layer->builder, &list, layer->inputs + (begin < end ? begin : 0), end - begin);
    return list;
}

static bool check_carried_count(Layer *layer, int carried) {
    if (layer->output_count < carried)
        refuse(layer->builder, "invalid-model", "it carries %d values, but has only %d outputs", carried,
               layer->output_count);
    return !layer->builder->failed;
}

/* Loop. */

typedef struct Loop {
    Layer *layer;
    const OnnxGraph *graph;
    int carried;
    bool heeds_condition;
} Loop;

static void loop_body(Builder *builder, void *user, Iteration *iteration) {
    const Loop *loop = user;
    Value *state[] = {make_size(builder, iteration->counter, DTYPE_I64),
                      build_scalar(builder, DTYPE_BOOL, 0, (Scalar){.i = 1})};
    ValueList inputs = {0};
    for (int i = 0; i < COUNT_OF(state); i++) {
        /* Exporters declare these two as scalars or as lists of one, and the body relies on which. */
        int rank = loop->graph->inputs.at[i].dims.count == 1;
        LIST_PUSH(builder->context->arena, inputs, broadcast_with_rank(builder, state[i], rank));
    }
    add_values(builder, &inputs, iteration->carried, loop->carried);
    ValueList carried = {0};
    LIST_PUSH(builder->context->arena, carried, NULL); /* for the condition */
    add_values(builder, &carried, iteration->carried, loop->carried);
    Value *const *outputs = layer_walk_graph(loop->layer, loop->graph, inputs.at, &carried);
    if (!outputs)
        return;
    iteration->condition = loop->heeds_condition ? outputs[0] : NULL;
    add_values(builder, &iteration->results, outputs + 1, loop->graph->outputs.count - 1);
}

static Value *translate_loop(Layer *layer) {
    Builder *builder = layer->builder;
    Value *limit = layer_input(layer, 0), *condition = layer_input(layer, 1);
    ValueList initial = read_inputs(layer, 2, layer->input_count);
    Loop loop = {layer, layer_graph(layer, "body", initial.count + 2, layer->output_count + 1), initial.count,
                 condition || !limit};
    if (limit && limit->kind != KIND_TENSOR)
        return refuse(builder, "type-mismatch", "the trip count must be a tensor");
    const Sym *trips = limit && ensure_integer(builder, limit, "the trip count")
                           ? build_elements(builder, broadcast_single(builder, limit, 0, "the trip count"))
                           : NULL;
    if (!check_carried_count(layer, initial.count))
        return NULL;
    return layer_set_outputs(
        layer, repeat_build(builder, &(Repeat){trips ? *trips : NULL, condition, initial, loop_body, &loop}));
}

/* Scan. */

/* How a tensor is scanned or stacked. */
typedef struct ScanAxis {
    int64_t axis;
    bool backwards;
} ScanAxis;

typedef struct Scan {
    Layer *layer;
    const OnnxGraph *graph;
    ValueList states, inputs;
    ScanAxis *input_scans, *output_scans;
    Value *lengths; /* of each member of the batch, at opset 8; or NULL */
} Scan;

/* `axes_name` is NULL where the axes cannot be chosen. */
static ScanAxis *read_scan_axes(Layer *layer, const char *axes_name, const char *directions_name, int count) {
    ScanAxis *scan_axes = ARENA_ARRAY(layer->builder->context->arena, ScanAxis, count);
    Sizes axes = axes_name ? layer_list(layer, axes_name) : (Sizes){0};
    Sizes directions = directions_name ? layer_list(layer, directions_name) : (Sizes){0};
    for (int i = 0; axes.present && i < axes.count && layer_check_count(layer, axes, count); i++)
        scan_axes[i].axis = axes.at[i]->value;
    for (int i = 0; directions.present && i < directions.count && layer_check_count(layer, directions, count); i++) {
        scan_axes[i].backwards = sym_is(directions.at[i], 1);
        if (!scan_axes[i].backwards && !sym_is(directions.at[i], 0))
            refuse(layer->builder, "invalid-attribute", "each entry of '%s' must be 0 or 1", directions_name);
    }
    return scan_axes;
}

/* The size that all of `values` share along their scan axes. If `scan_axes` is NULL, each is scanned along axis
 * 0. */
static Sym common_length(Layer *layer, ValueList values, ScanAxis *scan_axes, const char *what) {
    Sym length = NULL;
    for (int i = 0; i < values.count; i++) {
        const Shape *shape = &values.at[i]->shape;
        int axis = attribute_check_axis(layer->builder, scan_axes ? scan_axes[i].axis : 0, shape->rank);
        if (layer->builder->failed)
            return NULL;
        if (scan_axes)
            scan_axes[i].axis = axis;
        length = length ? length : shape->dims[axis];
        if (!ENSURE(layer->builder, sym_eq(length, shape->dims[axis]), "shape-mismatch",
                    "its inputs differ in %s: %s and %s", what, sym_text(length), sym_text(shape->dims[axis])))
            return NULL;
    }
    return length;
}

static void scan_body(Builder *builder, void *user, Iteration *iteration) {
    const Scan *scan = user;
    ValueList inputs = {0};
    add_values(builder, &inputs, iteration->carried, scan->states.count);
    ValueList states = inputs;
    for (int i = 0; i < scan->inputs.count; i++) {
        ScanAxis scan_axis = scan->input_scans[i];
        LIST_PUSH(
            builder->context->arena, inputs,
            repeat_element(builder, scan->inputs.at[i], (int)scan_axis.axis, iteration->counter, scan_axis.backwards));
    }
    Value *const *outputs = layer_walk_graph(scan->layer, scan->graph, inputs.at, &states);
    add_values(builder, &iteration->results, outputs, outputs ? scan->graph->outputs.count : 0);
}

/* The last states, and then the stacks; or an empty list. */
static ValueList scan_as_loop(Builder *builder, Scan *scan) {
    Layer *layer = scan->layer;
    Sym length = common_length(layer, scan->inputs, scan->input_scans, "length");
    Value *const *results = repeat_build(builder, &(Repeat){length, NULL, scan->states, scan_body, scan});
    ValueList outputs = {0};
    add_values(builder, &outputs, results, results ? layer->output_count : 0);
    for (int i = scan->states.count; i < outputs.count; i++) {
        ScanAxis scan_axis = scan->output_scans[i - scan->states.count];
        int axis = attribute_check_axis(layer->builder, scan_axis.axis, outputs.at[i]->shape.rank);
        Value *stack = scan_axis.backwards ? repeat_reverse(builder, outputs.at[i]) : outputs.at[i];
        outputs.at[i] = rearrange_move_axis(builder, stack, 0, axis);
    }
    return builder->failed ? (ValueList){0} : outputs;
}

/* Reads what all versions of Scan have in common. The states start at input `first`. */
static bool read_scan(Layer *layer, int first, Scan *scan) {
    int64_t scanned = attribute_require(&layer->attributes, "num_scan_inputs")
                          ? attribute_int(&layer->attributes, "num_scan_inputs", 0)
                          : 0;
    if (scanned < 1 || scanned > layer->input_count - first)
        return refuse(layer->builder, "invalid-attribute", "'num_scan_inputs' must be from 1 to the number of inputs");
    int split = layer->input_count - (int)scanned;
    *scan = (Scan){layer, .graph = layer_graph(layer, "body", layer->input_count - first, layer->output_count)};
    scan->states = read_inputs(layer, first, split);
    scan->inputs = read_inputs(layer, split, layer->input_count);
    return check_carried_count(layer, scan->states.count);
}

static Value *translate_scan(Layer *layer) {
    Scan scan = {0};
    if (!read_scan(layer, 0, &scan))
        return NULL;
    scan.input_scans = read_scan_axes(layer, "scan_input_axes", "scan_input_directions", scan.inputs.count);
    scan.output_scans =
        read_scan_axes(layer, "scan_output_axes", "scan_output_directions", layer->output_count - scan.states.count);
    return layer_set_outputs(layer, scan_as_loop(layer->builder, &scan).at);
}

/* At opset 8 every operand has a batch axis first. Each member is scanned to its own length, and padded with zeros. */

static ValueList batch_members(Builder *builder, ValueList values, Sym number) {
    ValueList members = {0};
    for (int i = 0; i < values.count; i++)
        LIST_PUSH(builder->context->arena, members, repeat_element(builder, values.at[i], 0, number, false));
    return members;
}

static void scan_member(Builder *builder, void *user, Iteration *iteration) {
    Scan scan = *(const Scan *)user;
    scan.states = batch_members(builder, scan.states, iteration->counter);
    scan.inputs = batch_members(builder, scan.inputs, iteration->counter);
    Sym longest = builder->failed ? NULL : common_length(scan.layer, scan.inputs, NULL, "length");
    const Sym *given =
        scan.lengths ? build_elements(builder, repeat_element(builder, scan.lengths, 0, iteration->counter, false))
                     : NULL;
    if (builder->failed || (given && !ENSURE(builder, sym_within(*given, sym_plus(longest, 1)), "index-out-of-range",
                                             "a sequence length is negative, or more than the inputs have")))
        return;
    Sym zero = sym_const(builder->pool, 0), length = given ? sym_max(*given, zero) : longest;
    for (int i = 0; i < scan.inputs.count; i++)
        scan.inputs.at[i] = build_slice_axis(builder, scan.inputs.at[i], 0, zero, length);
    if (builder->failed)
        return;
    ValueList results = iteration->results = scan_as_loop(builder, &scan);
    for (int i = scan.states.count; given && results.at && i < results.count; i++) {
        PadAttributes pad = rearrange_no_pads(builder->pool, results.at[i]->shape.rank);
        pad.after.dims[0] = sym_sub(longest, length);
        results.at[i] = build_pad(builder, results.at[i], build_number(builder, results.at[i], 0), &pad);
    }
}

static Value *translate_batched_scan(Layer *layer) {
    Builder *builder = layer->builder;
    Scan scan = {0};
    if (!read_scan(layer, 1, &scan))
        return NULL;
    scan.input_scans = read_scan_axes(layer, NULL, "directions", scan.inputs.count);
    scan.output_scans = read_scan_axes(layer, NULL, NULL, layer->output_count);
    scan.lengths = layer->inputs[0];
    ValueList batched = read_inputs(layer, !scan.lengths, layer->input_count);
    Sym batch = common_length(layer, batched, NULL, "batch size");
    if (scan.lengths && !(ensure_rank(builder, scan.lengths, 1, "the input 'sequence_lens'") &&
                          ensure_integer(builder, scan.lengths, "the input 'sequence_lens'")))
        return NULL;
    return layer_set_outputs(layer, repeat_build(builder, &(Repeat){batch, .body = scan_member, .user = &scan}));
}

static const Operator rows[] = {
    {"Loop", 1, 0, MANY, MANY, GAPS | CONTAINERS, translate_loop, NULL},
    {"Scan", 8, 0, MANY, MANY, GAPS, translate_batched_scan, NULL},
    {"Scan", 9, 1, MANY, MANY, 0, translate_scan, NULL},
};

const OperatorFamily onnx_loops = {"", rows, COUNT_OF(rows)};
