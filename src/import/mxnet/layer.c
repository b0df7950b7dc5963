/* Parses attributes, and checks operands against them. */
#include "import/mxnet/layer.h"

#include "import/inputs.h"
#include "ir/text/element_text.h"
#include "layers/rearrange.h"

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

static const char *quoted(const MxnetLayer *layer, const char *text) {
    return arena_format(layer->builder->context->arena, "'%s'", text);
}

/* A tuple that is too long to parse gets only its length. */
static bool parse_list(const char *text, Ints *ints) {
    if (mxnet_parse_ints(text, ints))
        return !ints_contain(ints, MXNET_NONE);
    ints->count = 1;
    for (; *text; text++)
        ints->count += *text == ',';
    return ints->count > MAX_RANK;
}

static bool parse_raw(const char *text, RawType type, RawAttribute *raw) {
    Ints *ints = &raw->integers;
    switch (type) {
    case RAW_INT:
        if (!parse_list(text, ints) || ints->count != 1)
            return false;
        raw->integer = ints->at[0];
        return true;
    case RAW_FLAG:
        raw->integer = !strcasecmp(text, "true") || !strcmp(text, "1");
        return raw->integer || !strcasecmp(text, "false") || !strcmp(text, "0");
    case RAW_FLOAT:
        return element_parse(text, DTYPE_F64, &raw->number, 0);
    case RAW_INTS:
        return parse_list(text, ints);
    default:
        raw->string = text;
        return true;
    }
}

bool mxnet_fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw) {
    MxnetLayer *layer = (MxnetLayer *)reader;
    const char *text = mxnet_text(layer, name);
    if (text && !parse_raw(text, type, raw))
        raw->wrong_type = quoted(layer, text);
    return text;
}

DType mxnet_dtype(MxnetLayer *layer, const char *name, DType otherwise) {
    const char *text = mxnet_text(layer, name);
    for (int number = 0; text && mxnet_numbered_dtype(number); number++)
        if (!strcmp(text, dtype_name(mxnet_numbered_dtype(number))))
            return mxnet_numbered_dtype(number);
    if (text)
        attribute_refuse_type(layer->builder, name, "an element type", quoted(layer, text));
    return otherwise;
}

Ints mxnet_bounds(MxnetLayer *layer, const char *name) {
    const char *text = mxnet_text(layer, name);
    Ints ints;
    /* On text that does not parse, the shared reader gives the error. */
    return text && mxnet_parse_ints(text, &ints) ? ints : attribute_ints(&layer->attributes, name);
}

int mxnet_axis(MxnetLayer *layer, const char *name, int64_t otherwise) {
    return attribute_axis(&layer->attributes, name, otherwise, layer->inputs[0]->shape.rank);
}

Ints mxnet_axes(MxnetLayer *layer, const char *name) {
    return attribute_axes(&layer->attributes, name, layer->inputs[0]->shape.rank);
}

bool mxnet_expect_inputs(MxnetLayer *layer, int count) {
    if (layer->input_count != count)
        refuse(layer->builder, "invalid-model", "with these attributes it takes %d input%s, but has %d", count,
               count == 1 ? "" : "s", layer->input_count);
    return !layer->builder->failed;
}

Value *mxnet_bias(MxnetLayer *layer, int index, bool has_none_by_default) {
    bool has_bias = !attribute_flag(&layer->attributes, "no_bias", has_none_by_default);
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
