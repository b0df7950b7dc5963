/* ONNX's operators on strings. */
#include "ops/routines/strings.h"
#include "import/onnx/layer.h"
#include "layers/rearrange.h"
#include "layers/regex.h"
#include "layers/strings.h"

#include <string.h>

static const char *text_attribute(Layer *layer, const char *name) {
    const OnnxAttribute *attribute = layer_attribute(layer, name, ONNX_STRING);
    return attribute ? attribute->string : "";
}

static Value *string_concat(Layer *layer) {
    Builder *builder = layer->builder;
    Value *left = broadcast_expand(builder, layer->inputs[0], &layer->inputs[1]->shape);
    Value *right = left ? broadcast_expand(builder, layer->inputs[1], &left->shape) : NULL;
    return strings_map(builder, &op_join, left, strings_flatten(builder, right), NULL);
}

static Value *string_split(Layer *layer) {
    Builder *builder = layer->builder;
    Shape shape = layer->inputs[0]->shape, one = make_ones_shape(builder->pool, 1);
    const char *delimiter = text_attribute(layer, "delimiter");
    Value *operands[] = {strings_flatten(builder, layer->inputs[0]), strings_from_texts(builder, &one, &delimiter)};
    SplitAttributes split = {.cuts = attribute_int(&layer->attributes, "maxsplit", -1)};
    if (!ensure_rank_fits(builder, shape.rank + 1))
        return NULL;
    RoutineResults counts = build_routine(builder, &op_count_parts, operands, &split);
    layer_set_output(layer, 1, build_reshape(builder, counts.at[0], &shape));
    shape.dims[shape.rank++] = split.width = counts.count;
    return build_reshape(builder, build_routine(builder, &op_split, operands, &split).at[0], &shape);
}

static Value *change_case(Builder *builder, Value *x, bool upper) {
    return strings_map(builder, &op_change_case, x, NULL, &(CaseAttributes){upper});
}

/* If every word is removed, the result is one empty string. */
static Value *drop_stop_words(Builder *builder, Value *words, Value *stop_words, bool minds_case) {
    Pool *pool = builder->pool;
    Value *keys = minds_case ? stop_words : change_case(builder, stop_words, false);
    Value *found = strings_look_up(builder, minds_case ? words : change_case(builder, words, false), keys);
    Value *is_kept = broadcast_with_number(builder, &op_lt, found, 0);
    if (builder->failed)
        return NULL;
    RoutineResults kept = build_routine(builder, &op_nonzero, &is_kept, NULL);
    Value *places = build_slice_axis(builder, kept.at[0], 0, sym_const(pool, 0), kept.count);
    PadAttributes pad = rearrange_no_pads(pool, 1);
    pad.after.dims[0] = sym_max(sym_sub(sym_const(pool, 1), kept.count), sym_const(pool, 0));
    return rearrange_pad(builder, build_gather(builder, &op_gather, words, places, 0), NULL, &pad);
}

static Value *string_normalizer(Layer *layer) {
    enum { KEEP, LOWER, UPPER };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int action = attribute_choice(&layer->attributes, "case_change_action",
                                  (const char *const[]){"NONE", "LOWER", "UPPER", NULL});
    bool minds_case = attribute_flag(&layer->attributes, "is_case_sensitive", false);
    const char *locale = text_attribute(layer, "locale");
    if (!strncmp(locale, "tr", 2) || !strncmp(locale, "az", 2))
        return refuse(builder, "unsupported-attribute", "the locale '%s' has rules of case of its own", locale);
    Sym is_one_row = x->shape.rank == 2 ? sym_eq(x->shape.dims[0], sym_const(builder->pool, 1))
                                        : sym_const(builder->pool, x->shape.rank == 1);
    if (!ENSURE(builder, is_one_row, "shape-mismatch", "the input must be a list or one row, not %s",
                describe_type(builder, x)))
        return NULL;
    Value *words = strings_flatten(builder, x);
    const OnnxAttribute *stop_words = layer_attribute(layer, "stopwords", ONNX_STRINGS);
    if (stop_words && stop_words->strings.count) {
        Shape length = {1, {sym_const(builder->pool, stop_words->strings.count)}};
        words =
            drop_stop_words(builder, words, strings_from_texts(builder, &length, stop_words->strings.at), minds_case);
    }
    return broadcast_with_rank(builder, action == KEEP ? words : change_case(builder, words, action == UPPER),
                               x->shape.rank);
}

static Value *regex_full_match(Layer *layer) {
    Value *pattern = regex_compile(layer->builder, text_attribute(layer, "pattern"));
    return strings_map(layer->builder, &op_match, layer->inputs[0], pattern, NULL);
}

static const Operator rows[] = {
    {"RegexFullMatch", 20, 1, 1, 1, STRINGS, regex_full_match, NULL},
    {"StringConcat", 20, 2, 2, 1, STRINGS, string_concat, NULL},
    {"StringNormalizer", 10, 1, 1, 1, STRINGS, string_normalizer, NULL},
    {"StringSplit", 20, 1, 1, 2, STRINGS, string_split, NULL},
};

const OperatorFamily onnx_strings = {"", rows, COUNT_OF(rows)};
