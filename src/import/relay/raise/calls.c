/* The Relay call that gives a value: that of its layer if there is a note of one, or else that of its core op. */
#include "import/relay/raise/raiser.h"
#include "ir/text/element_text.h"
#include "layers/notes.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

typedef struct Writer {
    Raiser *raiser;
    Raised call;
    bool is_unnamed; /* an attribute has no form in Relay */
} Writer;

static void PRINTF_LIKE(2, 3) write_form(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    writer->call.form = arena_vformat(writer->raiser->arena, format, arguments);
    va_end(arguments);
}

static const char *sizes_text(Writer *writer, const Sym *sizes, int count, bool allows_symbols) {
    Text text = {.arena = writer->raiser->arena};
    for (int i = 0; i < count; i++) {
        const char *label = allows_symbols ? map_get_pointer(&writer->raiser->symbols, sizes[i]) : NULL;
        writer->is_unnamed |= !label && !sym_is_const(sizes[i]);
        text_format(&text, "%s%s", i ? ", " : "", label ? label : sym_text(sizes[i]));
    }
    return text_string(&text);
}

static const char *ints_text(Writer *writer, const Ints *ints) {
    return sizes_text(writer, shape_from_ints(writer->raiser->context->pool, ints->at, ints->count).dims, ints->count,
                      false);
}

static const char *number_text(Writer *writer, double number) {
    Text text = {.arena = writer->raiser->arena};
    writer->is_unnamed |= !isfinite(number);
    element_print(&text, DTYPE_F64, &number, 0);
    text_put(&text, "f64");
    return text_string(&text);
}

static const char *window_text(Writer *writer, const Window *window, const char *kernel) {
    return arena_format(writer->raiser->arena, "%s=[%s], strides=[%s], dilation=[%s], padding=[%s, %s]", kernel,
                        ints_text(writer, &window->kernel), ints_text(writer, &window->strides),
                        ints_text(writer, &window->dilations),
                        sizes_text(writer, window->before.dims, window->before.rank, false),
                        sizes_text(writer, window->after.dims, window->after.rank, false));
}

/* The operand of the reshape or the transpose that gives `value`, or NULL. */
static Value *operand_of(Raiser *raiser, const Value *value, const OpDef *op) {
    const Node *node = raise_origin(raiser, value);
    return node && node->op == op && !map_get_pointer(raiser->context->notes, value) ? node->operands[0] : NULL;
}

/* Relay broadcasts as NumPy does, so axes of size 1 in front need not be added. */
static Value *without_leading_ones(Raiser *raiser, Value *value) {
    Value *source = operand_of(raiser, value, &op_reshape);
    const NamedWeight *weight = raise_weight(raiser, value);
    if (weight) {
        Shape shape = shape_from_ints(raiser->context->pool, weight->value.dims, weight->value.rank);
        source = raise_constant(raiser, value->dtype, &shape, value->data);
    } else if (!source && value->data && !raise_origin(raiser, value) && shape_static_count(&value->shape) == 1) {
        source = raise_constant(raiser, value->dtype, &(Shape){0}, value->data);
    }
    int extra = source ? value->shape.rank - source->shape.rank : -1;
    for (int axis = 0; axis < value->shape.rank && extra >= 0; axis++)
        if (axis < extra ? !sym_is(value->shape.dims[axis], 1)
                         : value->shape.dims[axis] != source->shape.dims[axis - extra])
            return value;
    return extra >= 0 ? source : value;
}

/* A copy, since a call may replace some. */
static void take_operands(Writer *writer, Value *const *operands, int count) {
    Value **copy = ARENA_ARRAY(writer->raiser->arena, Value *, count);
    for (int i = 0; i < count; i++)
        copy[i] = operands[i];
    writer->call.operands = (ValueList){copy, count, count};
}

static void write_convolution(Writer *writer, const LayerNote *note) {
    Arena *arena = writer->raiser->arena;
    bool is_transposed = note->kind == NOTE_CONV_TRANSPOSE;
    const Sym *dims = note->operands[1]->shape.dims;
    write_form(writer, "nn.conv%dd%s($, $, %s, groups=%" PRId64 ", channels=%s%s)", note->window.kernel.count,
               is_transposed ? "_transpose" : "", window_text(writer, &note->window, "kernel_size"), note->integer,
               sym_text(is_transposed ? sym_times(dims[1], note->integer) : dims[0]),
               is_transposed ? arena_format(arena, ", output_padding=[%s]", ints_text(writer, &note->list)) : "");
    if (note->operands[2])
        write_form(writer, "nn.bias_add(%s, $)", writer->call.form);
}

static void write_prelu(Writer *writer, const LayerNote *note) {
    Raiser *raiser = writer->raiser;
    Value *x = note->operands[0], *slope = note->operands[1];
    int axis = x->shape.rank > 1, long_axes = 0;
    for (int i = 0; i < slope->shape.rank; i++)
        if (!sym_is(slope->shape.dims[i], 1)) {
            axis = x->shape.rank - slope->shape.rank + i;
            long_axes++;
        }
    if (!long_axes && slope->data && !raise_weight(raiser, slope) && !raise_origin(raiser, slope)) {
        writer->call.operands.count = 1;
        write_form(writer, "nn.leaky_relu($, alpha=%s)",
                   number_text(writer, scalar_load(slope->dtype, slope->data, 0).f));
        return;
    }
    writer->is_unnamed |= long_axes > 1 || !x->shape.rank;
    Shape list = {1, {shape_count(raiser->context->pool, &slope->shape)}};
    Value *source = raise_weight(raiser, slope) ? raise_constant(raiser, slope->dtype, &list, slope->data)
                                                : operand_of(raiser, slope, &op_reshape);
    slope = writer->call.operands.at[1] = source ? source : slope;
    write_form(writer, "nn.prelu($, %s, axis=%d)", slope->shape.rank == 1 ? "$" : "reshape($, newshape=[-1])", axis);
}

static void write_layer(Writer *writer, const LayerNote *note) {
    const Value *x = note->operands[0];
    int spatial = note->window.kernel.count;
    take_operands(writer, note->operands, note_operand_count(note));
    for (int i = 1; i < writer->call.operands.count; i++)
        writer->is_unnamed |= note->operands[i]->dtype != x->dtype ||
                              (note->kind == NOTE_BATCH_NORM && note->operands[i]->shape.rank != 1);
    writer->is_unnamed |= spatial > 3 || !dtype_is_float(x->dtype);
    switch (note->kind) {
    case NOTE_CONV:
    case NOTE_CONV_TRANSPOSE:
        write_convolution(writer, note);
        break;
    case NOTE_MAX_POOL:
        write_form(writer, "nn.max_pool%dd($, %s)", spatial, window_text(writer, &note->window, "pool_size"));
        break;
    case NOTE_AVERAGE_POOL:
        write_form(writer, "nn.avg_pool%dd($, %s, count_include_pad=%s)", spatial,
                   window_text(writer, &note->window, "pool_size"), note->integer ? "True" : "False");
        break;
    case NOTE_BATCH_NORM:
        writer->is_unnamed |= x->shape.rank < 2;
        write_form(writer, "nn.batch_norm($, $, $, $, $, axis=%" PRId64 ", epsilon=%s).0", note->integer,
                   number_text(writer, note->number));
        break;
    case NOTE_SOFTMAX:
    case NOTE_LOG_SOFTMAX:
        write_form(writer, "nn.%ssoftmax($, axis=%" PRId64 ")", note->kind == NOTE_SOFTMAX ? "" : "log_",
                   note->integer);
        break;
    case NOTE_MEAN:
        writer->is_unnamed |= !note->list.count;
        if (x->shape.rank == 4 && !strcmp(ints_text(writer, &note->list), "2, 3"))
            write_form(writer, "nn.global_avg_pool2d($)");
        else
            write_form(writer, "mean($, axis=[%s], keepdims=True)", ints_text(writer, &note->list));
        break;
    case NOTE_RELU:
        write_form(writer, "nn.relu($)");
        break;
    case NOTE_PRELU:
        write_prelu(writer, note);
        break;
    }
}

/* Relay's `round` takes ties away from zero, and so is not the core's. */
static const char *elementwise_name(const Node *node) {
    static const char *const names[][3] = {
        {"neg", "negative"},
        {"sub", "subtract"},
        {"mul", "multiply"},
        {"div", "divide"},
        {"rem", "mod"},
        {"mod", "floor_mod"},
        {"pow", "power"},
        {"min", "minimum"},
        {"max", "maximum"},
        {"shl", "left_shift"},
        {"shr", "right_shift"},
        {"eq", "equal"},
        {"lt", "less"},
        {"le", "less_equal"},
        {"select", "where"},
        {"not", "bitwise_not", "logical_not"},
        {"and", "bitwise_and", "logical_and"},
        {"or", "bitwise_or", "logical_or"},
        {"xor", "bitwise_xor", "logical_xor"},
        {"round"},
        {"fma"},
        {"demote"},
    };
    for (int i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(node->op->name, names[i][0]))
            return names[i][names[i][2] && node->results[0]->dtype == DTYPE_BOOL ? 2 : 1];
    return node->op->name;
}

static void write_elementwise(Writer *writer, const Node *node) {
    Value **operands = writer->call.operands.at;
    DType dtype = node->results[0]->dtype;
    const char *name = elementwise_name(node);
    for (int i = node->operand_count - 1, full = node->operand_count; i >= 0 && full > 1; i--) {
        operands[i] = without_leading_ones(writer->raiser, operands[i]);
        full -= operands[i]->shape.rank < node->operands[i]->shape.rank;
    }
    if (node->op == &op_cast) {
        write_form(writer, "cast($, dtype=\"%s\")", dtype_name(dtype));
    } else if (node->op == &op_quantize || node->op == &op_dequantize) {
        bool is_plain =
            operands[1]->dtype == DTYPE_F32 && dtype_bits(operands[2]->dtype) < 32 + (node->op == &op_dequantize);
        writer->is_unnamed |= !is_plain || !shape_equal(&operands[0]->shape, &node->results[0]->shape);
        write_form(writer, "qnn.%s($, $, $, out_dtype=\"%s\")", name, dtype_name(dtype));
    } else if (name) {
        write_form(writer, "%s(%s)", name, &"$, $, $"[3 * (3 - node->operand_count)]);
    }
}

static void write_matmul(Writer *writer, const Node *node) {
    Raiser *raiser = writer->raiser;
    Value **operands = writer->call.operands.at, *b = without_leading_ones(raiser, operands[1]);
    writer->is_unnamed |= ((const MatmulAttributes *)node->attributes)->may_quantize || operands[0]->dtype != b->dtype;
    operands[1] = b->shape.rank >= 2 ? b : operands[1];
    Value *weights = b->shape.rank == 2 ? operand_of(raiser, b, &op_transpose) : NULL;
    bool is_dense = weights && ((const TransposeAttributes *)raise_origin(raiser, b)->attributes)->permutation.at[0];
    operands[1] = is_dense ? weights : operands[1];
    write_form(writer, is_dense ? "nn.dense($, $)" : "nn.matmul($, $)");
}

static void write_slice(Writer *writer, const SliceAttributes *slice) {
    Shape ends = slice->starts;
    for (int axis = 0; axis < ends.rank; axis++) {
        ends.dims[axis] = sym_add(ends.dims[axis], sym_times(slice->sizes.dims[axis], slice->steps.at[axis]));
        writer->is_unnamed |= slice->steps.at[axis] < 0;
    }
    write_form(writer, "strided_slice($, begin=[%s], end=[%s], strides=[%s])",
               sizes_text(writer, slice->starts.dims, ends.rank, true), sizes_text(writer, ends.dims, ends.rank, true),
               ints_text(writer, &slice->steps));
}

static void write_pad(Writer *writer, const PadAttributes *pad) {
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    Text pairs = {.arena = writer->raiser->arena};
    for (int axis = 0; axis < pad->before.rank; axis++)
        text_format(&pairs, "[%s], ",
                    sizes_text(writer, (Sym[]){pad->before.dims[axis], pad->after.dims[axis]}, 2, true));
    writer->is_unnamed |= pad->mode == PAD_WRAP;
    writer->call.operands.at[1] = without_leading_ones(writer->raiser, writer->call.operands.at[1]);
    write_form(writer, "nn.pad($, $, pad_width=[%s], pad_mode=\"%s\")", text_string(&pairs), modes[pad->mode]);
}

/* The one dynamic size, which may be any expression, is left to be inferred. */
static void write_reshape(Writer *writer, Shape shape) {
    int dynamic = 0, unknown = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        dynamic = sym_is_const(shape.dims[axis]) ? dynamic : axis;
        unknown += !sym_is_const(shape.dims[axis]) || sym_is(shape.dims[axis], 0);
    }
    bool infers = unknown == 1 && !sym_is_const(shape.dims[dynamic]);
    if (infers)
        shape.dims[dynamic] = sym_const(writer->raiser->context->pool, -1);
    write_form(writer, "reshape($, newshape=[%s]%s)", sizes_text(writer, shape.dims, shape.rank, true),
               unknown && !infers ? ", allowzero=True" : "");
}

/* The core's are channels-last. */
static void write_window(Writer *writer, const Node *node) {
    const ConvAttributes *conv = node->attributes;
    const PoolAttributes *pool = node->attributes;
    const Value *x = node->operands[0];
    int spatial = x->shape.rank - 2;
    if (spatial < 1 || spatial > 3 || x->dtype != node->results[0]->dtype)
        return;
    const char *axes = &"DHW"[3 - spatial];
    if (node->op == &op_conv)
        write_form(writer, "nn.conv%dd($, $, %s, groups=%" PRId64 ", data_layout=\"N%sC\")", spatial,
                   window_text(writer, &conv->window, "kernel_size"), conv->groups, axes);
    else if (pool->kind == REDUCE_MAX)
        write_form(writer, "nn.max_pool%dd($, %s, layout=\"N%sC\")", spatial,
                   window_text(writer, &pool->window, "pool_size"), axes);
}

static void write_node(Writer *writer, const Node *node) {
    static const char *const reductions[] = {"sum", "prod", "min", "max"};
    const OpDef *op = node->op;
    const Shape *shape = &node->results[0]->shape;
    const AxisAttributes *along = node->attributes;
    const ReduceAttributes *reduce = node->attributes;
    Text fields = {.arena = writer->raiser->arena};
    take_operands(writer, node->operands, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        text_put(&fields, "$, ");
    if (op->kind == OP_ELEMENTWISE)
        write_elementwise(writer, node);
    else if (op == &op_matmul)
        write_matmul(writer, node);
    else if (op == &op_slice)
        write_slice(writer, node->attributes);
    else if (op == &op_pad)
        write_pad(writer, node->attributes);
    else if (op == &op_reshape)
        write_reshape(writer, *shape);
    else if (op == &op_conv || op == &op_pool)
        write_window(writer, node);
    else if (op == &op_broadcast)
        write_form(writer, "broadcast_to($, shape=[%s])", sizes_text(writer, shape->dims, shape->rank, true));
    else if (op == &op_transpose)
        write_form(writer, "transpose($, axes=[%s])",
                   ints_text(writer, &((const TransposeAttributes *)node->attributes)->permutation));
    else if (op == &op_concat)
        write_form(writer, "concatenate((%s), axis=%" PRId64 ")", text_string(&fields), along->axis);
    else if (op == &op_gather)
        write_form(writer, "take($, $, axis=%" PRId64 ", mode=\"fast\")", along->axis);
    else if (op == &op_gather_elements)
        write_form(writer, "gather($, $, axis=%" PRId64 ")", along->axis);
    else if (op == &op_reduce && reduce->axes.count)
        write_form(writer, "%s($, axis=[%s], keepdims=True)", reductions[reduce->kind],
                   ints_text(writer, &reduce->axes));
}

Raised raise_call(Raiser *raiser, const Value *value) {
    const LayerNote *note = map_get_pointer(raiser->context->notes, value);
    const NamedWeight *weight = raise_weight(raiser, value);
    Writer writer = {.raiser = raiser};
    if (weight) {
        Shape shape = shape_from_ints(raiser->context->pool, weight->value.dims, weight->value.rank);
        LIST_PUSH(raiser->arena, writer.call.operands, raise_constant(raiser, value->dtype, &shape, value->data));
        write_reshape(&writer, value->shape);
        return writer.call;
    }
    if (note)
        write_layer(&writer, note);
    if (!note || writer.is_unnamed) {
        writer = (Writer){.raiser = raiser};
        write_node(&writer, raise_origin(raiser, value));
    }
    return writer.is_unnamed ? (Raised){0} : writer.call;
}
