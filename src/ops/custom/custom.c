/* The type rule of a custom operator: its operands are matched with its declaration. */
#include "ops/custom/custom.h"

#include "ir/text/text.h"
#include "ops/define.h"

#include <string.h>

/* What the names of a declaration stand for at one node. */
typedef struct Match {
    Builder *builder;
    const char *text;
    Map types;  /* variable -> the first operand that has it */
    Map is_set; /* by symbol */
    LIST(Sym) symbols, sizes;
    bool has_leading;
    Shape leading;
} Match;

static Sym size_of(const Match *match, Sym dim) {
    return sym_substitute(dim, match->symbols.at, match->sizes.at, match->symbols.count);
}

/* The condition under which `size` matches `dim`. A symbol that has no value yet takes this one. */
static Sym match_size(Match *match, Sym dim, Sym size) {
    if (dim->kind == SYM_SYMBOL && !map_get_pointer(&match->is_set, dim)) {
        map_put_pointer(&match->is_set, dim, dim);
        LIST_PUSH(dim->pool->arena, match->symbols, dim);
        LIST_PUSH(dim->pool->arena, match->sizes, size);
    }
    return sym_eq(size_of(match, dim), size);
}

static DType dtype_of(const Match *match, const TypePattern *pattern) {
    const Value *first = pattern->variable ? map_get_string(&match->types, pattern->variable) : NULL;
    return first ? first->dtype : pattern->dtype;
}

static Status match_input(Match *match, const TypePattern *pattern, const Value *value, int index) {
    Builder *builder = match->builder;
    const char *type = value_type_text(builder->context->arena, value);
    if (pattern->variable && !map_get_string(&match->types, pattern->variable))
        map_put_string(&match->types, pattern->variable, value);
    int leading = value->shape.rank - pattern->dims.rank;
    if (pattern->has_leading && !match->has_leading && leading >= 0) {
        match->has_leading = true;
        match->leading = value->shape;
        match->leading.rank = leading;
    }
    bool has_dtype = value->dtype == dtype_of(match, pattern);
    bool has_rank = leading == (pattern->has_leading ? match->leading.rank : 0);
    Sym fits = sym_const(builder->pool, has_dtype && has_rank);
    for (int axis = 0; has_rank && axis < value->shape.rank; axis++) {
        Sym size = value->shape.dims[axis];
        fits = sym_and(fits, axis < leading ? sym_eq(size, match->leading.dims[axis])
                                            : match_size(match, pattern->dims.dims[axis - leading], size));
    }
    REQUIRE(builder, fits, has_dtype ? BAD_SHAPE : BAD_TYPE, "input %d is %s, which does not fit %s", index, type,
            match->text);
    return STATUS_OK;
}

static bool can_be(const Value *value, CustomKind kind) {
    static const DType dtypes[] = {DTYPE_I64, DTYPE_F32, DTYPE_I64, DTYPE_F32, DTYPE_U8};
    return kind == CUSTOM_TENSOR || (value->dtype == dtypes[kind] && value->shape.rank == (kind > CUSTOM_FLOAT) &&
                                     (kind != CUSTOM_INT || value->elements));
}

static Status match_attribute(Match *match, const CustomAttribute *attribute, const Value *value) {
    Sym fits = sym_const(match->builder->pool, can_be(value, attribute->kind));
    if (attribute->symbol && sym_is(fits, 1))
        fits = match_size(match, attribute->symbol, value->elements[0]);
    REQUIRE(match->builder, fits, BAD_ATTRIBUTE, "the attribute '%s' does not fit %s", attribute->name, match->text);
    return STATUS_OK;
}

static Status add_output(const Match *match, const TypePattern *pattern, Node *node) {
    Shape shape = pattern->has_leading ? match->leading : (Shape){0};
    if (shape.rank + pattern->dims.rank > MAX_RANK)
        return builder_fail(match->builder, "unsupported-rank", "an output would have more than %d axes", MAX_RANK);
    for (int axis = 0; axis < pattern->dims.rank; axis++)
        shape.dims[shape.rank++] = size_of(match, pattern->dims.dims[axis]);
    TRY(check_shape(match->builder, &shape));
    return add_result(match->builder, node, dtype_of(match, pattern), &shape);
}

static Status refuse_strings(Builder *builder, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i]->dtype == DTYPE_STRING)
            return builder_fail(builder, "unsupported-type", "a custom operator cannot have tensors of strings");
    return STATUS_OK;
}

static Status infer_custom(Builder *builder, Node *node) {
    const CustomAttributes *custom = node->attributes;
    Arena *arena = builder->context->arena;
    Declaration declared;
    if (declaration_parse(builder->context, custom->declaration, &declared) != STATUS_OK)
        return builder_fail(builder, BAD_ATTRIBUTE, "%s",
                            arena_format(arena, "%s", builder->context->diagnostic.message));
    int inputs = declared.inputs.count;
    if (custom->inputs != inputs || node->operand_count != inputs + declared.attributes.count)
        return builder_fail(builder, BAD_ATTRIBUTE, "its operands do not fit %s", declared.text);
    Match match = {builder, declared.text, .types.arena = arena, .is_set.arena = arena};
    for (int i = 0; i < inputs; i++)
        TRY(match_input(&match, &declared.inputs.at[i], node->operands[i], i));
    for (int i = 0; i < declared.attributes.count; i++)
        TRY(match_attribute(&match, &declared.attributes.at[i], node->operands[inputs + i]));
    for (int i = 0; i < declared.outputs.count; i++)
        TRY(add_output(&match, &declared.outputs.at[i], node));
    TRY(refuse_strings(builder, node->operands, node->operand_count));
    return refuse_strings(builder, node->results, node->result_count);
}

const OpDef op_custom = {
    .name = "custom",
    .kind = OP_HOST,
    .operand_count = VARIADIC,
    ATTRIBUTES(CustomAttributes, ATTRIBUTE(CustomAttributes, declaration, TEXT),
               ATTRIBUTE(CustomAttributes, inputs, INT)),
    .infer = infer_custom,
};

ValueList build_custom(Builder *builder, const Declaration *declared, const ValueList *operands) {
    Span source = {(const uint8_t *)declared->source, strlen(declared->source)};
    ValueList results = {0};
    if (!is_ir_text(source)) {
        CustomAttributes attributes = {declared->text, declared->inputs.count};
        Node *node = build_node(builder, &(NodeSpec){&op_custom, operands->at, operands->count, &attributes, NULL});
        return node ? (ValueList){node->results, .count = node->result_count} : results;
    }
    if (declared->attributes.count)
        builder_fail(builder, BAD_ATTRIBUTE, "an operator whose source is IR text takes no attributes");
    for (int i = 0; i < operands->count; i++)
        if (!operands->at[i])
            builder_fail(builder, "invalid-model", "it lacks input %d", i);
    if (graph_parse_call(builder, source, operands, &results) && results.count != declared->outputs.count)
        builder_fail(builder, "invalid-ir", "it is declared with %d outputs, but its text has %d",
                     declared->outputs.count, results.count);
    return builder->failed ? (ValueList){0} : results;
}
