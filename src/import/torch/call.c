/* Reads the arguments of a node. */
#include "import/torch/call.h"

#include "base/integer.h"
#include "import/inputs.h"
#include "layers/rearrange.h"

#include <math.h>
#include <string.h>

/* JSON cannot represent infinities or NaN, so PyTorch writes them as strings. */
static bool decode_literal(const json_t *json, bool is_float, Item *item) {
    const char *text = json_string_value(json);
    if (json_is_boolean(json))
        *item = (Item){NULL, DTYPE_BOOL, {.i = json_is_true(json)}};
    else if (json_is_integer(json) && !is_float)
        *item = (Item){NULL, DTYPE_I64, {.i = json_integer_value(json)}};
    else if (json_is_number(json))
        *item = (Item){NULL, DTYPE_F64, {.f = json_number_value(json)}};
    else if (text && is_float)
        *item = (Item){NULL, DTYPE_F64, {.f = text[0] == 'I' ? INFINITY : text[0] == '-' ? -INFINITY : NAN}};
    return item->dtype;
}

/* An element is a literal, a name, or a union around either, nested as deeply as the schema likes. */
static bool decode_item(json_t *json, bool is_float, Item *item, const char **reference) {
    if ((*reference = json_string_value(json_object_get(json, "name"))))
        return true;
    Tagged tagged = program_union(json);
    if (!tagged.body)
        return decode_literal(json, is_float, item);
    if (!strcmp(tagged.tag, "as_name"))
        return (*reference = json_string_value(tagged.body));
    return !strcmp(tagged.tag, "as_none") || decode_item(tagged.body, is_float, item, reference);
}

static bool holds_items(const char *tag) {
    static const char *const kinds[] = {"as_tensor", "as_optional_tensor", "as_custom_obj", "as_int",     "as_float",
                                        "as_bool",   "as_sym_int",         "as_sym_float",  "as_sym_bool"};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i]);
        if (!strncmp(tag, kinds[i], length) && (!tag[length] || !strcmp(tag + length, "s")))
            return true;
    }
    return false;
}

void call_decode(Builder *builder, json_t *json, Argument *argument, Names *references) {
    Arena *arena = builder->context->arena;
    Tagged tagged = argument->json = program_union(json);
    if (!holds_items(tagged.tag))
        return;
    argument->is_list = json_is_array(tagged.body);
    for (size_t i = 0; i < (argument->is_list ? json_array_size(tagged.body) : 1); i++) {
        Item item = {0};
        const char *reference = NULL;
        json_t *element = argument->is_list ? json_array_get(tagged.body, i) : tagged.body;
        if (!decode_item(element, strstr(tagged.tag, "float"), &item, &reference))
            refuse(builder, "invalid-model", "its argument '%s' is damaged", argument->name);
        LIST_PUSH(arena, argument->items, item);
        LIST_PUSH(arena, *references, reference);
    }
}

Tensor *call_item_tensor(Builder *builder, const Item *item) {
    if (item->tensor || !item->dtype)
        return item->tensor;
    Tensor *number = tensor_create(builder, build_scalar(builder, item->dtype, 0, item->literal));
    if (number)
        number->is_number = true;
    return number;
}

static bool is_none(const Item *item) {
    return !item->tensor && !item->dtype;
}

Argument *call_argument(Call *call, const char *name) {
    for (Argument *argument = call->arguments; argument < call->arguments + call->argument_count; argument++) {
        if (strcmp(argument->name, name) != 0)
            continue;
        argument->was_read = true;
        bool is_null = !argument->is_list && argument->items.count && is_none(&argument->items.at[0]);
        return is_null || !strcmp(argument->json.tag, "as_none") ? NULL : argument;
    }
    return NULL;
}

bool call_has(Call *call, const char *name) {
    return call_argument(call, name);
}

const char *call_either(Call *call, const char *first, const char *second) {
    return call_has(call, first) ? first : second;
}

void call_ignore(Call *call, const char *name) {
    call_argument(call, name);
}

Value *call_refuse_training(Call *call) {
    if (call->builder->failed)
        return NULL;
    refuse(call->builder, "not-inference", "it was exported in training mode");
    diagnose_help(&call->builder->context->diagnostic, "call model.eval() before exporting");
    return NULL;
}

/* NULL if it is left out, or after failing because it is something else. */
static const Item *single_item(Call *call, const char *name) {
    const Argument *argument = call_argument(call, name);
    if (argument && (argument->items.count != 1 || is_none(&argument->items.at[0])))
        refuse(call->builder, "unsupported-attribute", "its argument '%s' must be one tensor or number", name);
    return argument && !call->builder->failed ? &argument->items.at[0] : NULL;
}

Tensor *call_self(const Call *call) {
    return call->arguments[0].items.at[0].tensor;
}

Tensor *call_tensor(Call *call, const char *name) {
    const Item *item = single_item(call, name);
    if (!item)
        refuse(call->builder, "unsupported-attribute", "it needs the argument '%s'", name);
    return item ? call_item_tensor(call->builder, item) : NULL;
}

Value *call_value(Call *call, const char *name) {
    return tensor_read(call->builder, call_tensor(call, name));
}

Value *call_operand(Call *call, const char *name) {
    return build_cast(call->builder, call_value(call, name), call->operand_type);
}

Value *call_optional(Call *call, const char *name) {
    return call_has(call, name) ? call_operand(call, name) : NULL;
}

static double literal_number(const Item *item) {
    return scalar_cast(item->literal, item->dtype, DTYPE_F64).f;
}

Value *call_scaled(Call *call, Value *x, const char *name) {
    const Item *item = single_item(call, name);
    if (!item || (!item->tensor && literal_number(item) == 1))
        return x;
    return broadcast_mul(call->builder, x, call_operand(call, name));
}

Tensors call_tensors(Call *call, const char *name) {
    const Argument *argument = call_argument(call, name);
    Tensors tensors = {0};
    for (int i = 0; argument && i < argument->items.count; i++)
        LIST_PUSH(call->builder->context->arena, tensors, call_item_tensor(call->builder, &argument->items.at[i]));
    return tensors;
}

ValueList call_operands(Call *call, const char *name) {
    Builder *builder = call->builder;
    Tensors tensors = call_tensors(call, name);
    ValueList values = {0};
    for (int i = 0; i < tensors.count && tensors.at[i]; i++)
        LIST_PUSH(builder->context->arena, values,
                  build_cast(builder, tensor_read(builder, tensors.at[i]), call->operand_type));
    if (!values.count || values.count < tensors.count)
        refuse(builder, "invalid-model", "its argument '%s' must be a list of tensors", name);
    return builder->failed ? (ValueList){0} : values;
}

/* An item's value, if it is a literal or a constant. Otherwise it asks for the inputs that would make it one. */
static Item known_item(Call *call, const Item *item, const char *name) {
    Builder *builder = call->builder;
    if (item->dtype)
        return *item;
    Value *value = item->tensor ? broadcast_single(builder, tensor_read(builder, item->tensor), 0, name) : NULL;
    if (value && value->data)
        return (Item){NULL, value->dtype, scalar_load(value->dtype, value->data, 0)};
    if (value)
        inputs_need_value(builder, call->importer->needs, value, arena_format(builder->context->arena, "'%s'", name));
    refuse(builder, "invalid-model", "its argument '%s' holds None", name);
    return (Item){NULL, DTYPE_I64, {.i = 1}};
}

static int64_t known_integer(Call *call, const Item *item, const char *name) {
    Item known = known_item(call, item, name);
    int64_t number = scalar_cast(known.literal, known.dtype, DTYPE_I64).i;
    return int_max(int_min(number, BEYOND_ANY_SIZE), -BEYOND_ANY_SIZE);
}

static const char *type_name(const Argument *argument) {
    return argument->is_list                     ? "a list"
           : argument->items.count               ? "a number"
           : json_is_string(argument->json.body) ? "a string"
                                                 : "a value of another type";
}

static bool has_type(const Argument *argument, RawType type) {
    return type == RAW_STRING ? json_is_string(argument->json.body)
           : type == RAW_INTS ? argument->is_list || argument->items.count
                              : argument->items.count == 1 && !is_none(&argument->items.at[0]);
}

bool call_fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw) {
    Call *call = (Call *)reader;
    const Argument *argument = call_argument(call, name);
    if (!argument || type == RAW_ANY || call->builder->failed)
        return argument;
    const Item *items = argument->items.at;
    if (!has_type(argument, type)) {
        raw->wrong_type = type_name(argument);
    } else if (type == RAW_STRING) {
        raw->string = json_string_value(argument->json.body);
    } else if (type == RAW_FLOAT) {
        Item known = known_item(call, items, name);
        raw->number = literal_number(&known);
    } else if (type == RAW_INTS) {
        raw->integers.count = argument->items.count;
        for (int i = 0; i < argument->items.count && i < MAX_RANK; i++)
            raw->integers.at[i] = known_integer(call, &items[i], name);
    } else {
        raw->integer = known_integer(call, items, name);
    }
    return true;
}

/* An argument with no more items than a tensor has axes, or NULL. */
static const Argument *short_list(Call *call, const char *name) {
    const Argument *argument = call_argument(call, name);
    if (argument && !has_type(argument, RAW_INTS))
        attribute_refuse_type(call->builder, name, "a list of integers", type_name(argument));
    return argument && ensure_rank_fits(call->builder, argument->items.count) ? argument : NULL;
}

Sym call_item_size(Call *call, const Item *item) {
    Builder *builder = call->builder;
    if (!item->tensor)
        return sym_const(builder->pool, known_integer(call, item, "a size"));
    Value *value = broadcast_single(builder, tensor_read(builder, item->tensor), 0, "a size");
    const Sym *elements = value ? build_elements(builder, build_cast(builder, value, DTYPE_I64)) : NULL;
    return elements ? elements[0] : sym_const(builder->pool, 1);
}

Sym call_size(Call *call, const char *name, int64_t otherwise) {
    const Item *item = single_item(call, name);
    return item ? call_item_size(call, item) : sym_const(call->builder->pool, otherwise);
}

Shape call_sizes(Call *call, const char *name) {
    const Argument *argument = short_list(call, name);
    Shape sizes = {0};
    for (; argument && sizes.rank < argument->items.count; sizes.rank++)
        sizes.dims[sizes.rank] = call_item_size(call, &argument->items.at[sizes.rank]);
    return sizes;
}

Sym call_natural(Call *call, Sym size) {
    Sym zero = sym_const(call->builder->pool, 0);
    (void)ENSURE(call->builder, sym_le(zero, size), "shape-mismatch", "a size cannot be %s", sym_text(size));
    return sym_max(size, zero);
}

Shape call_shape(Call *call, const char *name) {
    Shape shape = call_sizes(call, name);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = call_natural(call, shape.dims[axis]);
    return shape;
}

int call_axis(Call *call, int64_t otherwise) {
    Value *ranked = call->self->shape.rank ? NULL : broadcast_with_rank(call->builder, call->self, 1);
    call->has_added_axis = ranked;
    call->self = ranked ? ranked : call->self;
    return attribute_axis(&call->attributes, "dim", otherwise, call->self->shape.rank);
}

Ints call_axes(Call *call, const char *name, int rank) {
    Ints axes = attribute_axes(&call->attributes, name, rank ? rank : 1);
    return rank ? axes : (Ints){0};
}

static json_t *describe(const Call *call, const char *name) {
    return name ? json_object_get(json_object_get(call->walk->graph, "tensor_values"), name) : NULL;
}

json_t *call_result_description(const Call *call, int index) {
    return describe(call, index < call->result_names.count ? call->result_names.at[index] : NULL);
}

json_t *call_self_description(const Call *call) {
    return describe(call, program_text(call->arguments[0].json.body, "name"));
}

Value *call_yield(Call *call, Tensor *tensor) {
    LIST_PUSH(call->builder->context->arena, call->results, tensor);
    return NULL;
}

Value *call_yield_value(Call *call, Value *value) {
    return call_yield(call, tensor_create(call->builder, value));
}
