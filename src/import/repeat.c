/* Builds a loop from a function that builds one iteration.
 *
 * The body is first built for the types that the carried values start with. Each size that it changes becomes a symbol,
 * and it is built again, until it gives the types that it takes. So a size that stays is as well known as outside. */
#include "import/repeat.h"

#include "import/rearrange.h"

/* The type of a carried value. A NULL size is one that changes. */
typedef struct Carried {
    Shape shape;
} Carried;

static Value *add_parameter(Context *context, Region *body, const Value *initial, const Carried *carried) {
    Shape shape = carried->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!shape.dims[axis])
            shape.dims[axis] = region_bind_size(context, body);
    return region_add_parameter(context, body, initial->dtype, &shape);
}

/* Makes the type take in that of `next` too, and tells whether it had to change. */
static bool widen(Builder *builder, Carried *carried, const Value *parameter, const Value *next) {
    bool same_dtype = next->dtype == parameter->dtype, changed = false;
    if (!same_dtype || next->shape.rank != parameter->shape.rank)
        refuse(builder, same_dtype ? "unsupported-value" : "type-mismatch",
               "a value that it carries starts as %s and becomes %s, but its %s must stay",
               describe_type(builder, parameter), describe_type(builder, next), same_dtype ? "rank" : "type");
    for (int axis = 0; axis < next->shape.rank && !builder->failed; axis++) {
        if (carried->shape.dims[axis] && carried->shape.dims[axis] != next->shape.dims[axis]) {
            carried->shape.dims[axis] = NULL;
            changed = true;
        }
    }
    return changed;
}

/* Builds the body in `region`, and tells whether it has to be built again. */
static bool attempt_body(Builder *builder, const Repeat *repeat, Carried *carried, Region *region,
                         Iteration *iteration) {
    for (int i = 0; i < repeat->initial.count; i++)
        add_parameter(builder->context, region, repeat->initial.at[i], &carried[i]);
    *iteration = (Iteration){region->counter, .carried = region->parameters.at};
    const Location *location = builder->location;
    builder->region = region;
    repeat->body(builder, repeat->user, iteration);
    builder->location = location;
    if (iteration->condition)
        iteration->condition = numpy_single(builder, iteration->condition, 0, "the condition that its body gives");
    bool changed = false;
    for (int i = 0; i < repeat->initial.count && !builder->failed; i++)
        changed |= widen(builder, &carried[i], region->parameters.at[i], iteration->results.at[i]);
    builder->region = region->parent;
    return changed && !builder->failed;
}

/* Tensors are stacked by whole bytes, so elements that share bytes travel in a wider type. */
static ValueList unpack_stacked(Builder *builder, Region *body, ValueList given) {
    ValueList results = {0};
    builder->region = body;
    for (int i = 0; i < given.count; i++) {
        Value *value = given.at[i];
        bool packed = i >= body->parameters.count && dtype_bits(value->dtype) < 8;
        LIST_PUSH(builder->context->arena, results,
                  packed ? build_cast(builder, value, dtype_compute(value->dtype)) : value);
    }
    builder->region = body->parent;
    return results;
}

static bool always_holds(const Value *condition) {
    return !condition || (condition->dtype == DTYPE_BOOL && condition->elements && sym_is(condition->elements[0], 1));
}

static ValueList prepend(Arena *arena, Value *first, ValueList rest) {
    ValueList list = {0};
    LIST_PUSH(arena, list, first);
    for (int i = 0; i < rest.count; i++)
        LIST_PUSH(arena, list, rest.at[i]);
    return list;
}

static Node *build_conditional(Builder *builder, ValueList initial, Region *body, Value *first, Value *next) {
    Context *context = builder->context;
    Value *truth = build_scalar(builder, DTYPE_BOOL, 0, (Scalar){.i = 1});
    initial = prepend(context->arena, first ? first : truth, initial);
    body->parameters = prepend(context->arena, value_create(context, DTYPE_BOOL, &(Shape){0}), body->parameters);
    body->results = prepend(context->arena, next ? next : truth, body->results);
    return build_loop(builder, &initial, body, true);
}

Value *const *repeat_build(Builder *builder, const Repeat *repeat) {
    Value *first = repeat->condition ? numpy_single(builder, repeat->condition, 0, "the condition") : NULL;
    if (builder->failed)
        return NULL;
    Context *context = builder->context;
    Sym most = sym_const(builder->pool, MAX_TRIPS), trips = repeat->trips ? sym_min(repeat->trips, most) : most;
    Carried *carried = ARENA_ARRAY(context->arena, Carried, repeat->initial.count);
    for (int i = 0; i < repeat->initial.count; i++)
        carried[i] = (Carried){repeat->initial.at[i]->shape};
    Iteration iteration;
    Region *body;
    do {
        body = region_create(context, builder->region);
        region_add_counter(context, body, trips);
    } while (attempt_body(builder, repeat, carried, body, &iteration));
    if (builder->failed)
        return NULL;
    body->results = unpack_stacked(builder, body, iteration.results);
    bool conditional = !always_holds(first) || !always_holds(iteration.condition);
    Node *node = conditional ? build_conditional(builder, repeat->initial, body, first, iteration.condition)
                             : build_loop(builder, &repeat->initial, body, false);
    if (!node)
        return NULL;
    Value **results = ARENA_ARRAY(context->arena, Value *, iteration.results.count);
    for (int i = 0; i < iteration.results.count; i++) {
        Value *result = node->results[i + conditional];
        results[i] = i < repeat->initial.count ? result : build_cast(builder, result, iteration.results.at[i]->dtype);
    }
    return builder->failed ? NULL : results;
}

Value *repeat_element(Builder *builder, Value *x, int axis, Sym counter, bool backwards) {
    if (builder->failed)
        return NULL;
    Sym position = backwards ? sym_sub(sym_plus(x->shape.dims[axis], -1), counter) : counter;
    Value *slice = build_slice_axis(builder, x, axis, position, sym_const(builder->pool, 1));
    return rearrange_squeeze(builder, slice, &(Ints){1, {axis}});
}

Value *repeat_reverse(Builder *builder, Value *x) {
    if (builder->failed)
        return NULL;
    SliceAttributes slice = rearrange_whole(builder->pool, &x->shape);
    slice.starts.dims[0] = sym_plus(x->shape.dims[0], -1);
    slice.steps.at[0] = -1;
    return build_slice(builder, x, &slice);
}
