/* A graph's inputs: what the file declares, as overridden by the user. */
#include "import/inputs.h"

#include "base/integer.h"
#include "base/spelling.h"
#include "layers/checks.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const GivenShape *inputs_given_shape(const ImportOptions *options, const char *input) {
    for (int i = options->shapes.count - 1; i >= 0; i--)
        if (!strcmp(options->shapes.at[i].input, input))
            return &options->shapes.at[i];
    return NULL;
}

const GivenConstant *inputs_given_constant(const ImportOptions *options, const char *input) {
    for (int i = options->constants.count - 1; i >= 0; i--)
        if (!strcmp(options->constants.at[i].input, input))
            return &options->constants.at[i];
    return NULL;
}

static Status check_name(Context *context, const DeclaredInputs *declared, const char *name) {
    const char **inputs = ARENA_ARRAY(context->arena, const char *, declared->count);
    Text names = {.arena = context->arena};
    for (int i = 0; i < declared->count; i++) {
        inputs[i] = declared->at[i].shape.input;
        if (!strcmp(inputs[i], name))
            return STATUS_OK;
        text_format(&names, "%s'%s'", i ? ", " : "its inputs are ", inputs[i]);
    }
    diagnose(&context->diagnostic, "unknown-input", "the model has no input '%s'; %s", name,
             declared->count ? text_string(&names) : "it takes no inputs");
    const char *nearest = nearest_name(name, inputs, declared->count);
    return nearest ? diagnose_help(&context->diagnostic, "did you mean '%s'?", nearest) : STATUS_FAILED;
}

const char *given_shape_text(Arena *arena, const GivenShape *shape) {
    bool is_plain = true;
    for (int axis = 0; axis < shape->rank; axis++)
        is_plain &= !shape->dims[axis].name && shape->dims[axis].size >= 0;
    Text text = {.arena = arena};
    for (int axis = 0; axis < shape->rank; axis++) {
        GivenDim dim = shape->dims[axis];
        text_put(&text, !axis ? "" : is_plain ? "x" : ",");
        text_put(&text, dim.name ? dim.name : arena_format(arena, "%" PRId64, dim.size));
    }
    return shape->rank ? text_string(&text) : "()";
}

/* Maps the names of dynamic axes to their sizes. */
typedef struct Symbols {
    Pool *pool;
    Map by_name;
    Map replaced; /* set by a given shape, and then shared by the other inputs that declare the same name */
} Symbols;

static Sym named_symbol(Symbols *symbols, const char *name) {
    Sym symbol = map_get_string(&symbols->by_name, name);
    if (!symbol) {
        symbol = sym_symbol(symbols->pool, arena_string(symbols->pool->arena, name, strlen(name)), 0, SYM_MAX_SIZE);
        map_put_string(&symbols->by_name, name, symbol);
    }
    return symbol;
}

static void reserve_names(Symbols *symbols, const GivenShape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis].name)
            named_symbol(symbols, shape->dims[axis].name);
}

static Sym size_of(Symbols *symbols, const GivenShape *shape, int axis) {
    GivenDim dim = shape->dims[axis];
    if (dim.name)
        return named_symbol(symbols, dim.name);
    if (dim.size >= 0)
        return sym_const(symbols->pool, dim.size);
    const char *name = arena_format(symbols->pool->arena, "%s_dim%d", shape->input, axis);
    while (map_get_string(&symbols->by_name, name))
        name = arena_format(symbols->pool->arena, "%s_", name);
    return named_symbol(symbols, name);
}

static void note_replacements(Symbols *symbols, const GivenShape *declared, const GivenShape *given) {
    for (int axis = 0; given && given->rank == declared->rank && axis < given->rank; axis++) {
        const char *name = declared->dims[axis].name;
        if (name && (given->dims[axis].name || given->dims[axis].size >= 0) &&
            !map_get_string(&symbols->replaced, name))
            map_put_string(&symbols->replaced, name, size_of(symbols, given, axis));
    }
}

static Status add_parameter(Builder *builder, Symbols *symbols, const DeclaredInput *input, const GivenShape *given,
                            Value **value) {
    const GivenShape *source = given ? given : &input->shape;
    Shape shape = {.rank = source->rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        const char *name = source->dims[axis].name;
        Sym replacement = name && !given ? map_get_string(&symbols->replaced, name) : NULL;
        shape.dims[axis] = replacement ? replacement : size_of(symbols, source, axis);
    }
    if (shape_count(builder->pool, &shape)->low > MAX_ELEMENTS || builder->pool->overflowed)
        return diagnose(&builder->context->diagnostic, "too-large", "input '%s' of shape %s is too large",
                        input->shape.input, describe_shape(builder, &shape));
    *value = region_add_parameter(builder->context, builder->region, input->dtype, &shape);
    (*value)->name = input->shape.input;
    return STATUS_OK;
}

/* The tensors in a container bind no symbols: each may have its own size on any dynamic axis. */
static Value *add_container(Builder *builder, const DeclaredInput *input, const GivenShape *shape) {
    Shape pattern = {.rank = shape->rank < 0 ? ANY_RANK : shape->rank};
    for (int axis = 0; axis < pattern.rank; axis++)
        pattern.dims[axis] =
            sym_const(builder->pool, shape->dims[axis].name ? ANY_SIZE : int_max(shape->dims[axis].size, ANY_SIZE));
    Value *value = region_add_parameter(builder->context, builder->region, input->dtype, &pattern);
    value->kind = input->kind;
    value->name = input->shape.input;
    return value;
}

/* The shape for `count` elements that were given without one. The first unknown size is inferred from the count. */
static Shape fitted_shape(Pool *pool, const GivenShape *declared, int64_t count) {
    if (declared->rank < 0)
        return shape_from_ints(pool, &count, count != 1);
    Shape shape = {.rank = declared->rank};
    int unknown = -1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        bool known = !declared->dims[axis].name && declared->dims[axis].size >= 0;
        shape.dims[axis] = sym_const(pool, known ? declared->dims[axis].size : 1);
        unknown = known ? unknown : axis;
    }
    if (unknown >= 0)
        shape.dims[unknown] = sym_div(sym_const(pool, count), shape_count(pool, &shape));
    return shape;
}

static Status add_constant(Builder *builder, const DeclaredInput *input, const GivenShape *declared,
                           const GivenConstant *given, Value **value) {
    Context *context = builder->context;
    if (input->dtype == DTYPE_STRING || given->dtype == DTYPE_STRING)
        return diagnose(&context->diagnostic, "unsupported-type",
                        "input '%s' cannot be fixed while compiling, since strings exist only at run time",
                        given->input);
    Shape shape = given->rank < 0 ? fitted_shape(builder->pool, declared, given->count)
                                  : shape_from_ints(builder->pool, given->dims, given->rank);
    int64_t count = shape_static_count(&shape);
    if (given->rank < 0 && count != given->count)
        return diagnose(&context->diagnostic, "shape-mismatch",
                        "input '%s' has the shape %s, but %" PRId64 " values were given for it", given->input,
                        given_shape_text(context->arena, declared), given->count);
    void *data = arena_alloc(context->arena, (size_t)dtype_bytes(input->dtype, count));
    for (int64_t i = 0; i < count; i++) {
        Scalar element = scalar_load(given->dtype, given->data, i);
        Scalar converted = scalar_cast(element, given->dtype, input->dtype);
        double before = scalar_cast(element, given->dtype, DTYPE_F64).f;
        double after = scalar_cast(converted, input->dtype, DTYPE_F64).f;
        if (dtype_is_float(input->dtype) ? isfinite(before) && !isfinite(after) : before != after)
            return diagnose(&context->diagnostic, "type-mismatch",
                            "input '%s' is %s, which cannot hold the given value %g", given->input,
                            dtype_name(input->dtype), before);
        scalar_store(input->dtype, data, i, converted);
    }
    builder->location = location_create(context->arena, input->shape.input, "Input");
    *value = build_constant(builder, input->dtype, &shape, data);
    return builder_status(builder);
}

static Status check_given(Context *context, const DeclaredInputs *declared, const ImportOptions *options,
                          ImportNeeds *needs) {
    for (int i = 0; i < options->shapes.count; i++)
        TRY(check_name(context, declared, options->shapes.at[i].input));
    for (int i = 0; i < options->constants.count; i++)
        TRY(check_name(context, declared, options->constants.at[i].input));
    const char *shapeless = NULL;
    for (int i = 0; i < declared->count; i++) {
        const char *name = declared->at[i].shape.input;
        if (declared->at[i].kind != KIND_TENSOR && inputs_given_constant(options, name))
            return diagnose(&context->diagnostic, "type-mismatch",
                            "input '%s' is not a tensor, so it cannot be a constant", name);
        if (declared->at[i].kind == KIND_TENSOR && declared->at[i].shape.rank < 0 &&
            !inputs_given_shape(options, name) && !inputs_given_constant(options, name)) {
            LIST_PUSH(context->arena, needs->shapes, name);
            shapeless = shapeless ? shapeless : name;
        }
    }
    if (!shapeless)
        return STATUS_OK;
    diagnose(&context->diagnostic, "needs-shape", "the model does not declare the rank of input '%s'", shapeless);
    return diagnose_help(&context->diagnostic,
                         "add --shape %s=SIZES, with sizes written like 1x3x224x224 or batch,3,h,w", shapeless);
}

Status inputs_build(Builder *builder, const DeclaredInputs *declared, const ImportOptions *options, ImportNeeds *needs,
                    Value **values) {
    Arena *arena = builder->context->arena;
    TRY(check_given(builder->context, declared, options, needs));
    Symbols symbols = {builder->pool, {.arena = arena}, {.arena = arena}};
    for (int i = 0; i < declared->count; i++) {
        const GivenShape *shape = &declared->at[i].shape, *given = inputs_given_shape(options, shape->input);
        reserve_names(&symbols, given ? given : shape);
        if (declared->at[i].kind == KIND_TENSOR)
            note_replacements(&symbols, shape, given);
    }
    for (int i = 0; i < declared->count; i++) {
        const DeclaredInput *input = &declared->at[i];
        const GivenShape *shape = inputs_given_shape(options, input->shape.input);
        const GivenConstant *constant = inputs_given_constant(options, input->shape.input);
        if (input->kind != KIND_TENSOR)
            values[i] = add_container(builder, input, shape ? shape : &input->shape);
        else
            TRY(constant ? add_constant(builder, input, shape ? shape : &input->shape, constant, &values[i])
                         : add_parameter(builder, &symbols, input, shape, &values[i]));
    }
    return STATUS_OK;
}

static bool contradicts(const GivenShape *given, const GivenShape *declared) {
    for (int axis = 0; given->rank == declared->rank && axis < given->rank; axis++) {
        GivenDim a = given->dims[axis], b = declared->dims[axis];
        if (!a.name && !b.name && a.size >= 0 && b.size >= 0 && a.size != b.size)
            return true;
    }
    return declared->rank >= 0 && given->rank != declared->rank;
}

void inputs_explain_failure(Context *context, const DeclaredInputs *declared, const ImportOptions *options) {
    Arena *arena = context->arena;
    for (int i = 0; i < declared->count && !context->diagnostic.help[0]; i++) {
        const GivenShape *shape = &declared->at[i].shape, *given = inputs_given_shape(options, shape->input);
        if (given && contradicts(given, shape))
            diagnose_help(&context->diagnostic, "input '%s' was given the shape %s, but the model declares %s",
                          shape->input, given_shape_text(arena, given), given_shape_text(arena, shape));
    }
}
