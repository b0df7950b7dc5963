/* Calls a Relay operator, and reads its operands and attributes for it. */
#include "import/relay/layer.h"

#include "ir/outline.h"

#include <string.h>

static const char *bare(const char *parameter) {
    return parameter + (*parameter == '%' || *parameter == '?');
}

static const Syntax *find_named(const SyntaxList *list, const char *name) {
    for (int i = 0; i < list->count; i++)
        if (!strcmp(bare(list->at[i]->text), name))
            return list->at[i];
    return NULL;
}

const Syntax *relay_setting(RelayLayer *layer, const char *name) {
    const Syntax *attribute = find_named(&layer->call->parts.at[CALL_ATTRIBUTES]->parts, name);
    attribute = attribute ? attribute : find_named(&layer->parameters->parts, name);
    if (attribute && !attribute->parts.count)
        attribute_refuse_missing(layer->builder, name);
    const Syntax *value = attribute && attribute->parts.count ? attribute->parts.at[0] : NULL;
    return value && value->kind != SYNTAX_NONE && (value->kind != SYNTAX_STRING || *value->text) ? value : NULL;
}

static bool is_whole(const Syntax *value) {
    return value->kind == SYNTAX_NUMBER && dtype_is_whole(value->dtype);
}

static double number_of(const Syntax *value) {
    return is_whole(value) ? (double)value->value.i : value->value.f;
}

static bool read_ints(const Syntax *value, Ints *ints) {
    SyntaxList entries = value->kind == SYNTAX_LIST ? value->parts : (SyntaxList){&value, .count = 1};
    ints->count = entries.count;
    for (int i = 0; i < entries.count && i < MAX_RANK; i++) {
        if (!is_whole(entries.at[i]))
            return false;
        ints->at[i] = entries.at[i]->value.i;
    }
    return true;
}

static bool fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw) {
    const Syntax *value = relay_setting((RelayLayer *)reader, name);
    if (!value || type == RAW_ANY)
        return value;
    bool fits = type == RAW_INTS     ? read_ints(value, &raw->integers)
                : type == RAW_STRING ? value->kind == SYNTAX_STRING
                : type == RAW_FLOAT  ? value->kind == SYNTAX_NUMBER
                                     : is_whole(value);
    raw->string = value->text;
    raw->integer = type == RAW_FLAG ? value->value.i != 0 : value->value.i;
    raw->number = number_of(value);
    if (!fits)
        raw->wrong_type = value->kind == SYNTAX_LIST
                              ? "this list"
                              : arena_format(reader->builder->context->arena, "'%s'", value->text);
    return true;
}

DType relay_dtype(RelayLayer *layer, const char *name, DType otherwise) {
    const char *text = attribute_string(&layer->attributes, name, NULL);
    DType dtype = text && strcmp(text, "void") != 0 ? dtype_from_name(text) : otherwise;
    if (dtype && dtype != DTYPE_STRING)
        return dtype;
    refuse(layer->builder, "unsupported-type", "'%s' must name a type of numbers, but is '%s'", name, text ? text : "");
    return DTYPE_F32;
}

int relay_axis(RelayLayer *layer, const char *name) {
    return attribute_axis(&layer->attributes, name, 0, layer->inputs[0]->shape.rank);
}

int relay_numbers(RelayLayer *layer, const char *name, int least, double numbers[MAX_NUMBERS]) {
    const Syntax *list = relay_setting(layer, name);
    int count = list && list->parts.count <= MAX_NUMBERS ? list->parts.count : 0;
    memset(numbers, 0, MAX_NUMBERS * sizeof *numbers);
    for (int i = 0; i < count; i++) {
        numbers[i] = number_of(list->parts.at[i]);
        count = list->parts.at[i]->kind == SYNTAX_NUMBER ? count : 0;
    }
    if (count < least)
        refuse(layer->builder, "invalid-attribute", "'%s' must be a list of %d to %d numbers", name, least,
               MAX_NUMBERS);
    return count < least ? least : count;
}

typedef LIST(Sym) SymList;

static void collect_sizes(RelayLayer *layer, const Syntax *value, SymList *sizes) {
    for (int i = 0; i < value->parts.count; i++)
        collect_sizes(layer, value->parts.at[i], sizes);
    if (value->kind != SYNTAX_LIST)
        LIST_PUSH(layer->evaluator->arena, *sizes, relay_size(layer->evaluator, value));
}

static bool is_operand(const RelayLayer *layer, const Syntax *parameter) {
    return *parameter->text == '%' || (*parameter->text == '?' && layer->is_dynamic);
}

Sizes relay_sizes(RelayLayer *layer, const char *name) {
    Builder *builder = layer->builder;
    const SyntaxList *parameters = &layer->parameters->parts;
    for (int i = 0, index = 0; i < parameters->count; index += is_operand(layer, parameters->at[i++])) {
        if (!is_operand(layer, parameters->at[i]) || strcmp(bare(parameters->at[i]->text), name) != 0)
            continue;
        Value *list = relay_indices(layer, index);
        int64_t count = list ? shape_static_count(&list->shape) : 0;
        if (count < 0 || count > MAX_SYMBOLIC_ELEMENTS)
            refuse(builder, "shape-mismatch", "'%s' must be a short list of a static length, not %s", name,
                   describe_type(builder, list));
        const Sym *elements = builder->failed ? NULL : build_elements(builder, list);
        return (Sizes){true, elements ? (int)count : 0, elements};
    }
    const Syntax *value = relay_setting(layer, name);
    SymList sizes = {0};
    if (value)
        collect_sizes(layer, value, &sizes);
    return (Sizes){value, builder->failed ? 0 : sizes.count, sizes.at};
}

Shape relay_shape(RelayLayer *layer, const char *name) {
    Sizes sizes = relay_sizes(layer, name);
    Shape shape = {.rank = ensure_rank_fits(layer->builder, sizes.count) ? sizes.count : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = sizes.at[axis];
    return shape;
}

Sym relay_count(RelayLayer *layer, const char *name) {
    Sizes sizes = relay_sizes(layer, name);
    bool is_one = attribute_check_length(layer->builder, name, sizes.count, 1) && sizes.count == 1;
    return is_one ? sizes.at[0] : sym_const(layer->builder->pool, 1);
}

Value *relay_weight(RelayLayer *layer, int index, DType dtype, const Shape *shape) {
    Builder *builder = layer->builder;
    Term *term = layer->operands->at[index];
    bool is_known = term->kind == TERM_UNTYPED && !builder->failed;
    for (int axis = 0; axis < shape->rank; axis++)
        is_known =
            is_known && shape->dims[axis] && shape->dims[axis]->low >= 0 && shape->dims[axis]->high <= SYM_MAX_SIZE;
    if (is_known) {
        term->kind = TERM_TENSOR;
        term->tensor = region_add_parameter(builder->context, layer->evaluator->inputs, dtype, shape);
    }
    if (!layer->inputs[index])
        layer->inputs[index] = term_tensor(layer->evaluator, term);
    return layer->inputs[index];
}

Value *relay_vector(RelayLayer *layer, int index, Sym size) {
    Builder *builder = layer->builder;
    DType dtype = layer->operands->at[0]->tensor->dtype;
    Value *vector = relay_weight(layer, index, dtype, &(Shape){1, {size}});
    if (!ensure_rank(builder, vector, 1, "each of its weights"))
        return NULL;
    return dtype_is_float(vector->dtype) && dtype_is_float(dtype) ? build_cast(builder, vector, layer->inputs[0]->dtype)
                                                                  : vector;
}

Value *relay_scalar(RelayLayer *layer, int index, DType dtype) {
    return build_cast(layer->builder, broadcast_single(layer->builder, layer->inputs[index], 0, "a scalar operand"),
                      dtype);
}

Value *relay_indices(RelayLayer *layer, int index) {
    Value *indices = layer->inputs[index];
    return ensure_integer(layer->builder, indices, "a list of indices or sizes")
               ? build_cast(layer->builder, indices, DTYPE_I64)
               : NULL;
}

void relay_yield(RelayLayer *layer, Value *value) {
    LIST_PUSH(layer->evaluator->arena, layer->later_results, value);
}

/* An attribute that the operator does not have might have changed the result. */
static void check_attributes(const RelayLayer *layer) {
    static const char ignored[] = " attrs_type_key auto_scheduler_rewritten_layout meta_schedule_original_shape ";
    const SyntaxList *given = &layer->call->parts.at[CALL_ATTRIBUTES]->parts;
    for (int i = 0; i < given->count && !layer->builder->failed; i++) {
        const char *name = given->at[i]->text;
        if (!find_named(&layer->parameters->parts, name) && given->at[i]->parts.at[0]->kind != SYNTAX_NONE &&
            !strstr(ignored, arena_format(layer->evaluator->arena, " %s ", name)))
            attribute_refuse_unread(layer->builder, name, NULL);
    }
}

/* Some operands were attributes in older versions, such as the value to pad with. */
static Value *operand_from_attribute(RelayLayer *layer, const Syntax *parameter) {
    const Syntax *value = *parameter->text == '%' ? relay_setting(layer, bare(parameter->text)) : NULL;
    if (value && value->kind == SYNTAX_NUMBER)
        return build_scalar(layer->builder, value->dtype, 0, value->value);
    return refuse(layer->builder, "invalid-relay", "its operand '%s' is missing", bare(parameter->text));
}

static void read_operands(RelayLayer *layer, int flags) {
    Evaluator *evaluator = layer->evaluator;
    const SyntaxList *parameters = &layer->parameters->parts;
    ValueList inputs = {0};
    int wanted = 0;
    for (int i = 0; i < layer->operands->count; i++) {
        const Term *term = layer->operands->at[i];
        if (flags & RELAY_TUPLES)
            term_flatten(evaluator, term, &inputs);
        else
            LIST_PUSH(evaluator->arena, inputs,
                      i && flags & RELAY_WEIGHTED && term->kind == TERM_UNTYPED ? NULL : term_tensor(evaluator, term));
    }
    for (int i = 0; i < parameters->count; i++) {
        if (!is_operand(layer, parameters->at[i]) || wanted++ < layer->operands->count)
            continue;
        if (flags & (RELAY_WEIGHTED | RELAY_TUPLES))
            refuse(layer->builder, "invalid-relay", "its operand '%s' is missing", bare(parameters->at[i]->text));
        LIST_PUSH(evaluator->arena, inputs, operand_from_attribute(layer, parameters->at[i]));
    }
    if (layer->operands->count > wanted && !(flags & RELAY_VARIADIC))
        refuse(layer->builder, "invalid-relay", "it takes %d operands, but is given %d", wanted,
               layer->operands->count);
    if (wanted && !inputs.count)
        refuse(layer->builder, "invalid-relay", "it is given no tensor");
    layer->inputs = inputs.at;
    layer->input_count = inputs.count;
    if (!layer->builder->failed && inputs.count && flags & RELAY_FLOATS && !dtype_is_float(inputs.at[0]->dtype))
        refuse(layer->builder, "type-mismatch", "the input must have a float type, not %s",
               dtype_name(inputs.at[0]->dtype));
}

static Term *translate(RelayLayer *layer, const RelayOperator *row) {
    Builder *builder = layer->builder;
    DType dtype = layer->input_count ? layer->inputs[0]->dtype : DTYPE_NONE;
    bool widens = row->flags & RELAY_WIDENED && dtype_is_half(dtype);
    for (int i = 0; i < layer->input_count && widens; i++)
        if (layer->inputs[i] && layer->inputs[i]->dtype == dtype)
            layer->inputs[i] = build_cast(builder, layer->inputs[i], DTYPE_F32);
    Value *first = builder->failed ? NULL : row->translate(layer);
    int count = 1 + layer->later_results.count;
    Terms results = {ARENA_ARRAY(layer->evaluator->arena, Term *, count), count, count};
    for (int i = 0; i < count; i++) {
        Value *result = i ? layer->later_results.at[i - 1] : first;
        result = widens && result && result->dtype == DTYPE_F32 ? build_demote(builder, result, dtype) : result;
        results.at[i] = term_of_tensor(layer->evaluator, result);
    }
    return results.count > 1 || row->flags & RELAY_MULTIPLE ? term_of_tuple(layer->evaluator, results) : results.at[0];
}

static void name_tensors(Arena *arena, const Term *term, const char *name, NamedValues *named) {
    for (int i = 0; i < term->fields.count; i++)
        name_tensors(arena, term->fields.at[i], arena_format(arena, "%s.%d", name, i), named);
    if (!term->tensor)
        return;
    name = term->name ? arena_format(arena, "%%%s", term->name) : name;
    LIST_PUSH(arena, *named, (NamedValue){term->tensor->name ? term->tensor->name : name, term->tensor});
}

static void outline_call(const RelayLayer *layer, const Location *location, const Term *result) {
    Builder *builder = layer->builder;
    OutlineLayer *outlined = outline_add_layer(builder->context, builder->region, location);
    for (int i = 0; i < layer->operands->count; i++)
        name_tensors(layer->evaluator->arena, layer->operands->at[i], "its operand", &outlined->inputs);
    if (!builder->failed)
        name_tensors(layer->evaluator->arena, result, location->layer, &outlined->outputs);
}

/* An operator's row, with its parameters parsed. */
typedef struct RelayForm {
    const RelayOperator *row;
    const Syntax *parameters;
} RelayForm;

static const RelayForm *find_form(Evaluator *evaluator, const char *name) {
    RelayForm *form = map_get_string(&evaluator->operators, name);
    const RelayOperator *row = form ? NULL : relay_find_operator(name);
    if (row) {
        form = ARENA_NEW(evaluator->arena, RelayForm);
        *form = (RelayForm){row, relay_parse_parameters(evaluator->builder.context, row->parameters)};
        map_put_string(&evaluator->operators, name, form);
    }
    return form;
}

Term *relay_call_operator(Evaluator *evaluator, const char *name, const Syntax *call, const Terms *arguments) {
    Builder *builder = &evaluator->builder;
    const Location *location = builder->location;
    const RelayForm *form = find_form(evaluator, name);
    if (!form) {
        refuse(builder, "unsupported-operator", "this Relay operator is not supported");
        diagnose_help(&builder->context->diagnostic, "write it with other operators, or with te.compute");
        return term_of_tensor(evaluator, NULL);
    }
    RelayLayer layer = {.attributes = {builder, fetch, .repeats_single_entry = true},
                        .builder = builder,
                        .evaluator = evaluator,
                        .detail = form->row->detail,
                        .call = call,
                        .parameters = form->parameters,
                        .is_dynamic = !strncmp(name, "dyn.", strlen("dyn.")),
                        .operands = arguments};
    check_attributes(&layer);
    read_operands(&layer, form->row->flags);
    Term *result = builder->failed ? term_of_tensor(evaluator, NULL) : translate(&layer, form->row);
    if (builder->region == evaluator->inputs) {
        outline_call(&layer, location, result);
        evaluator->has_failed_layer = builder->failed;
    }
    return result;
}
