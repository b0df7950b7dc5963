/* Parses attributes, and checks operands against them. */
#include "import/mxnet/layer.h"

#include "import/inputs.h"
#include "ir/text/element_text.h"
#include "layers/rearrange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char mxnet_mismatch_help[] = "the weights are those of another model; give the ones that were saved with this "
                                   "graph, with --params FILE or params= in Python";

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t");
}

/* Returns what follows, or NULL. Sizes far beyond any axis are clamped, so that arithmetic on them cannot overflow. */
static const char *parse_entry(const char *text, int64_t *entry) {
    if (!strncmp(text, "None", 4)) {
        *entry = MXNET_NONE;
        return text + 4;
    }
    char *end;
    long long number = strtoll(text, &end, 10);
    *entry = number > BEYOND_ANY_SIZE ? BEYOND_ANY_SIZE : number < -BEYOND_ANY_SIZE ? -BEYOND_ANY_SIZE : number;
    return end == text ? NULL : end + (*end == 'L');
}

bool mxnet_parse_ints(const char *text, Ints *ints) {
    *ints = (Ints){0};
    text = skip_spaces(text);
    int closer = *text == '(' ? ')' : *text == '[' ? ']' : '\0';
    for (text = skip_spaces(text + (closer != '\0')); *text != closer;) {
        text = ints->count < MAX_RANK ? parse_entry(text, &ints->at[ints->count++]) : NULL;
        if (!text)
            return false;
        text = skip_spaces(text);
        if (*text == ',')
            text = skip_spaces(text + 1);
        else if (*text != closer)
            return false;
    }
    return !closer || !*skip_spaces(text + 1);
}

const char *mxnet_text(MxnetLayer *layer, const char *name) {
    layer->has_attributes = true;
    for (int i = 0; i < layer->node->attributes.count; i++)
        layer->attribute_read[i] |= !strcmp(layer->node->attributes.at[i].name, name);
    const MxnetAttribute *attribute = mxnet_node_attribute(layer->node, name);
    return attribute && strcmp(attribute->text, "None") != 0 ? attribute->text : NULL;
}

bool mxnet_require(MxnetLayer *layer, const char *name) {
    if (!mxnet_text(layer, name))
        refuse(layer->builder, "invalid-attribute", "the attribute '%s' is missing", name);
    return !layer->builder->failed;
}

static void refuse_text(MxnetLayer *layer, const char *name, const char *wanted) {
    refuse(layer->builder, "invalid-attribute", "the attribute '%s' must be %s, not '%s'", name, wanted,
           mxnet_text(layer, name));
}

bool mxnet_flag(MxnetLayer *layer, const char *name, bool otherwise) {
    const char *text = mxnet_text(layer, name);
    if (!text)
        return otherwise;
    if (!strcasecmp(text, "true") || !strcmp(text, "1"))
        return true;
    if (strcasecmp(text, "false") != 0 && strcmp(text, "0") != 0)
        refuse_text(layer, name, "True or False");
    return false;
}

void mxnet_refuse_flag(MxnetLayer *layer, const char *name) {
    if (mxnet_flag(layer, name, false))
        refuse(layer->builder, "unsupported-attribute", "the attribute '%s' is set, which is not supported", name);
}

int64_t mxnet_int(MxnetLayer *layer, const char *name, int64_t otherwise) {
    const char *text = mxnet_text(layer, name);
    Ints ints;
    if (text && mxnet_parse_ints(text, &ints) && ints.count == 1 && ints.at[0] != MXNET_NONE)
        return ints.at[0];
    if (text)
        refuse_text(layer, name, "an integer");
    return otherwise;
}

int64_t mxnet_count(MxnetLayer *layer, const char *name, int64_t otherwise) {
    int64_t count = otherwise || mxnet_require(layer, name) ? mxnet_int(layer, name, otherwise) : 1;
    if (count >= 1 && count <= SYM_MAX_SIZE)
        return count;
    refuse_text(layer, name, "a positive size");
    return 1;
}

double mxnet_float(MxnetLayer *layer, const char *name, double otherwise) {
    const char *text = mxnet_text(layer, name);
    double number = otherwise;
    if (text && !element_parse(text, DTYPE_F64, &number, 0))
        refuse_text(layer, name, "a number");
    return number;
}

int mxnet_choice(MxnetLayer *layer, const char *name, const char *const *choices) {
    const char *text = mxnet_text(layer, name);
    Text known = {.arena = layer->builder->context->arena};
    for (int i = 0; choices[i]; i++)
        if (!text || !strcmp(text, choices[i]))
            return i;
    for (int i = 0; choices[i]; i++)
        text_format(&known, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    refuse(layer->builder, "unsupported-attribute", "the attribute '%s' may be %s, but not '%s'", name,
           text_string(&known), text);
    return 0;
}

DType mxnet_dtype(MxnetLayer *layer, const char *name, DType otherwise) {
    const char *text = mxnet_text(layer, name);
    for (int number = 0; text && mxnet_numbered_dtype(number); number++)
        if (!strcmp(text, dtype_name(mxnet_numbered_dtype(number))))
            return mxnet_numbered_dtype(number);
    if (text)
        refuse_text(layer, name, "an element type");
    return otherwise;
}

Ints mxnet_bounds(MxnetLayer *layer, const char *name) {
    const char *text = mxnet_text(layer, name);
    Ints ints;
    if (mxnet_parse_ints(text ? text : "", &ints))
        return ints;
    refuse_text(layer, name, "a short tuple of integers");
    return (Ints){0};
}

Ints mxnet_ints(MxnetLayer *layer, const char *name) {
    Ints ints = mxnet_bounds(layer, name);
    if (!ints_contain(&ints, MXNET_NONE))
        return ints;
    refuse_text(layer, name, "a tuple of integers");
    return (Ints){0};
}

Ints mxnet_sizes(MxnetLayer *layer, const char *name, int count, int64_t least) {
    Ints given = mxnet_ints(layer, name), sizes = {.count = count};
    for (int axis = 0; axis < count; axis++) {
        bool is_valid = given.count == count && given.at[axis] >= least && given.at[axis] <= SYM_MAX_SIZE;
        sizes.at[axis] = is_valid ? given.at[axis] : least;
        if (given.count && !is_valid)
            refuse_text(layer, name,
                        arena_format(layer->builder->context->arena, "%d size%s of %" PRId64 " or more", count,
                                     count == 1 ? "" : "s", least));
    }
    return sizes;
}

int mxnet_check_axis(MxnetLayer *layer, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    refuse(layer->builder, "invalid-axis", "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return 0;
}

int mxnet_axis(MxnetLayer *layer, const char *name, int64_t otherwise) {
    return mxnet_check_axis(layer, mxnet_int(layer, name, otherwise), layer->inputs[0]->shape.rank);
}

Ints mxnet_axes(MxnetLayer *layer, const char *name) {
    Ints given = mxnet_ints(layer, name), axes = {0};
    for (int i = 0; i < given.count; i++) {
        int axis = mxnet_check_axis(layer, given.at[i], layer->inputs[0]->shape.rank);
        if (ints_contain(&axes, axis))
            refuse(layer->builder, "invalid-axis", "the attribute '%s' names axis %d twice", name, axis);
        axes.at[axes.count++] = axis;
    }
    return layer->builder->failed ? (Ints){0} : axes;
}

bool mxnet_expect_inputs(MxnetLayer *layer, int count) {
    if (layer->input_count != count)
        refuse(layer->builder, "invalid-model", "with these attributes it takes %d input%s, but has %d", count,
               count == 1 ? "" : "s", layer->input_count);
    return !layer->builder->failed;
}

Value *mxnet_bias(MxnetLayer *layer, int index, bool has_none_by_default) {
    bool has_bias = !mxnet_flag(layer, "no_bias", has_none_by_default);
    return mxnet_expect_inputs(layer, index + has_bias) && has_bias ? layer->inputs[index] : NULL;
}

bool mxnet_expect_weights(MxnetLayer *layer, int index, const Ints *dims) {
    Builder *builder = layer->builder;
    const Shape *shape = &layer->inputs[index]->shape;
    if (!mxnet_need_static(layer, shape, "the shape of the weights"))
        return false;
    bool agrees = shape->rank == dims->count;
    Text wanted = {.arena = builder->context->arena};
    for (int axis = 0; axis < dims->count; axis++) {
        agrees = agrees && (dims->at[axis] < 0 || sym_is(shape->dims[axis], dims->at[axis]));
        text_put(&wanted, axis ? "x" : "");
        text_put(&wanted, dims->at[axis] < 0 ? "?" : sym_text(sym_const(builder->pool, dims->at[axis])));
    }
    if (agrees)
        return true;
    const MxnetNode *source = layer->node->inputs.at[index].node;
    refuse(builder, source->weight ? "params-mismatch" : "shape-mismatch",
           "its attributes need weights of shape %s, but '%s' has the shape %s", text_string(&wanted), source->name,
           describe_shape(builder, shape));
    if (source->weight)
        diagnose_help(&builder->context->diagnostic, "%s", mxnet_mismatch_help);
    return false;
}

bool mxnet_need_static(MxnetLayer *layer, const Shape *shape, const char *what) {
    if (shape_static_count(shape) < 0)
        inputs_need_sizes(layer->builder, layer->needs, shape, what);
    return !layer->builder->failed;
}

void mxnet_add_output(MxnetLayer *layer, Value *value) {
    LIST_PUSH(layer->builder->context->arena, layer->later_outputs, value);
}
