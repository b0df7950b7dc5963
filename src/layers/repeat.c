/* Builds a loop from a function that builds one iteration.
 *
 * The body is first built for the types that the carried values start with. Each size that it changes becomes a symbol,
 * and it is built again, until its results have the types of its parameters. So a size that never changes stays as
 * well known as it is outside the loop. */
#include "layers/repeat.h"

#include "layers/budget.h"
#include "layers/containers.h"
#include "layers/rearrange.h"

typedef struct Carried {
    Value *initial;
    Shape shape; /* a pattern, even for a tensor */
    bool changes_rank;
    bool unwraps; /* it is carried as an optional, but the body always gives it */
} Carried;

static void add_parameter(Context *context, Region *body, const Carried *carried) {
    Shape shape = carried->shape;
    for (int axis = 0; carried->initial->kind == KIND_TENSOR && axis < shape.rank; axis++)
        if (sym_is(shape.dims[axis], ANY_SIZE))
            shape.dims[axis] = region_bind_size(context, body);
    region_add_parameter(context, body, carried->initial->dtype, &shape)->kind = carried->initial->kind;
}

/* Generalises the carried type to cover that of `*next`. Returns whether it changed. */
static bool widen(Builder *builder, Carried *carried, Value **next) {
    Region *body = builder->region;
    const Value *initial = carried->initial;
    bool same_type = (*next)->dtype == initial->dtype && !(((*next)->kind ^ initial->kind) & KIND_SEQUENCE);
    carried->changes_rank = same_type && !(initial->kind | (*next)->kind) && (*next)->shape.rank != initial->shape.rank;
    if (!same_type || carried->changes_rank)
        return refuse(builder, same_type ? "unsupported-value" : "type-mismatch",
                      "a value that it carries starts as %s and becomes %s, but its %s must stay",
                      describe_type(builder, initial), describe_type(builder, *next), same_type ? "rank" : "type");
    if ((*next)->kind > initial->kind) {
        builder->region = body->parent;
        carried->initial = optional_create(builder, carried->initial);
        builder->region = body;
        return true;
    }
    carried->unwraps = (*next)->kind != initial->kind;
    *next = carried->unwraps ? optional_create(builder, *next) : *next;
    Shape given = region_export_pattern(body, &(*next)->shape);
    bool changes = !pattern_covers(&carried->shape, &given);
    carried->shape = pattern_unite(&carried->shape, &given);
    return changes;
}

/* Builds the body in `region`. Returns whether it has to be built again. */
static bool attempt_body(Builder *builder, const Repeat *repeat, Carried *carried, Region *region,
                         Iteration *iteration) {
    for (int i = 0; i < repeat->initial.count; i++)
        add_parameter(builder->context, region, &carried[i]);
    *iteration = (Iteration){region->counter, .carried = region->parameters.at};
    const Location *location = builder->location;
    builder->region = region;
    repeat->body(builder, repeat->user, iteration);
    builder->location = location;
    if (iteration->condition)
        iteration->condition = broadcast_single(builder, iteration->condition, 0, "the condition that its body gives");
    bool changed = false;
    for (int i = 0; i < repeat->initial.count && !builder->failed; i++)
        changed |= widen(builder, &carried[i], &iteration->results.at[i]);
    builder->region = region->parent;
    return changed && !builder->failed;
}

/* Tensors are stacked by whole bytes, so elements that share bytes travel in a wider type. */
static ValueList unpack_stacked(Builder *builder, Region *body, ValueList given) {
    ValueList results = {0};
    builder->region = body;
    for (int i = 0; i < given.count; i++) {
        Value *value = given.at[i];
        bool packed = i >= body->parameters.count && value->kind == KIND_TENSOR && dtype_bits(value->dtype) < 8;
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

/* Adds the loop, once the types of its carried values have stopped changing. */
static Value *const *finish(Builder *builder, const Carried *carried, Region *body, Value *first,
                            const Iteration *iteration) {
    Arena *arena = builder->context->arena;
    ValueList initial = {0};
    for (int i = 0; i < body->parameters.count; i++)
        LIST_PUSH(arena, initial, carried[i].initial);
    body->results = unpack_stacked(builder, body, iteration->results);
    bool conditional = !always_holds(first) || !always_holds(iteration->condition);
    Node *node = conditional ? build_conditional(builder, initial, body, first, iteration->condition)
                             : build_loop(builder, &initial, body, false);
    Value **results = ARENA_ARRAY(arena, Value *, iteration->results.count);
    for (int i = 0; node && i < iteration->results.count; i++) {
        results[i] = node->results[i + conditional];
        if (i >= initial.count)
            results[i] = build_cast(builder, results[i], iteration->results.at[i]->dtype);
        else if (carried[i].unwraps)
            results[i] = optional_get(builder, results[i]);
    }
    return builder->failed ? NULL : results;
}

/* Builds the loop. After a failure, `*changes_rank` says whether the cause was a carried value that changes rank. */
static Value *const *build_settled(Builder *builder, const Repeat *repeat, bool *changes_rank) {
    Value *first = repeat->condition ? broadcast_single(builder, repeat->condition, 0, "the condition") : NULL;
    if (budget_check(builder) != STATUS_OK)
        return NULL;
    Context *context = builder->context;
    Sym most = sym_const(builder->pool, MAX_TRIPS), trips = repeat->trips ? sym_min(repeat->trips, most) : most;
    Carried *carried = ARENA_ARRAY(context->arena, Carried, repeat->initial.count);
    for (int i = 0; i < repeat->initial.count; i++)
        carried[i] = (Carried){.initial = repeat->initial.at[i], .shape = repeat->initial.at[i]->shape};
    Iteration iteration;
    Region *body;
    do {
        body = region_create(context, builder->region);
        region_add_counter(context, body, trips);
    } while (attempt_body(builder, repeat, carried, body, &iteration));
    for (int i = 0; i < repeat->initial.count; i++)
        *changes_rank |= carried[i].changes_rank;
    return builder->failed ? NULL : finish(builder, carried, body, first, &iteration);
}

static void later_iteration(Builder *builder, void *user, Iteration *iteration) {
    const Repeat *whole = user;
    iteration->counter = sym_plus(iteration->counter, 1);
    whole->body(builder, whole->user, iteration);
}

static bool ensure_starts(Builder *builder, const Repeat *repeat) {
    const Sym *condition = repeat->condition ? build_elements(builder, repeat->condition) : NULL;
    Sym one = sym_const(builder->pool, 1);
    Sym starts = sym_and(condition ? *condition : one, repeat->trips ? sym_le(one, repeat->trips) : one);
    return ENSURE(builder, starts, "rank-mismatch",
                  "its first iteration changes the rank of a value that it carries, so it must run at least once");
}

/* Peels off the first iteration. A sum that starts as a scalar gets its rank from that iteration. */
static Value *const *build_peeled(Builder *builder, const Repeat *repeat) {
    Iteration first = {sym_const(builder->pool, 0), .carried = repeat->initial.at};
    if (ensure_starts(builder, repeat))
        repeat->body(builder, repeat->user, &first);
    Repeat whole = *repeat, rest = {repeat->trips ? sym_plus(repeat->trips, -1) : NULL, first.condition, first.results,
                                    later_iteration, &whole};
    rest.initial.count = repeat->initial.count;
    Value *const *later = build_settled(builder, &rest, &(bool){false});
    for (int i = 0; later && i < first.results.count; i++) {
        Value **result = &first.results.at[i];
        if (i < rest.initial.count)
            *result = later[i];
        else
            *result = build_concat(builder,
                                   (Value *[]){rearrange_unsqueeze(builder, *result, &(Ints){1, {0}}), later[i]}, 2, 0);
    }
    return builder->failed ? NULL : first.results.at;
}

Value *const *repeat_build(Builder *builder, const Repeat *repeat) {
    bool changes_rank = false;
    Value *const *results = build_settled(builder, repeat, &changes_rank);
    if (!changes_rank)
        return results;
    builder->failed = false;
    return build_peeled(builder, repeat);
}

Value *const *repeat_unrolled(Builder *builder, const Repeat *repeat) {
    Value *const *values = repeat->initial.at;
    for (int64_t i = 0; i < repeat->trips->value && !builder->failed; i++) {
        Iteration iteration = {sym_const(builder->pool, i), .carried = values};
        repeat->body(builder, repeat->user, &iteration);
        values = iteration.results.at;
    }
    return builder->failed ? NULL : values;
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
