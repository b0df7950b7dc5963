/* Scatter. The updates of one element are applied by one thread, in their order, so that results are the CPU's even
 * where indices repeat. Sorting the indices brings those together; a few, or constant ones that all differ, need no
 * sort. */
#include "schedule/scatter.h"

#include "ops/constant.h"
#include "ops/ops.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/sort.h"
#include "schedule/gpu/stage.h"

enum { MOST_SERIAL_STEPS = 64 };

typedef struct Scatter {
    Kernel *kernel;
    const Value *input, *indices, *updates;
    int axis;
    Sym steps; /* the number of indices */
    const Buffer *rests;
    /* Of the current stage: a thread's place on the axes before the indexed one, among the steps, and after it. */
    Function *function;
    Index own;
} Scatter;

static void open_threads(Scatter *s, Sym steps, const char *algorithm) {
    Pool *pool = s->kernel->pool;
    const Shape *shape = &s->input->shape;
    Shape threads = {
        3, {shape_product(pool, shape, 0, s->axis), steps, shape_product(pool, shape, s->axis + 1, shape->rank)}};
    s->own = gpu_open_grid(s->kernel, &threads, algorithm, &s->function);
}

static void update(const Scatter *s, Sym step) {
    Scope *scope = scope_create(s->function, 1);
    Sym place = scatter_open_place(s->kernel, s->function, scope, step);
    Sym to = index_around(&s->input->shape, s->axis, 1, (Sym[]){s->own.at[0], place, s->own.at[2]}).flat;
    Index from =
        index_around(&s->updates->shape, s->axis, s->indices->shape.rank, (Sym[]){s->own.at[0], step, s->own.at[2]});
    scatter_update(s->kernel, scope, s->rests, &from, to);
    scatter_close_place(s->kernel, s->function);
}

static void schedule_serial(Scatter *s) {
    open_threads(s, sym_const(s->kernel->pool, 1), "scatter: update in order");
    update(s, loop_for(s->function, "step", s->steps));
    loop_end(s->function);
    loop_end(s->function);
}

static bool are_distinct(const Scatter *s) {
    Pool *pool = s->kernel->pool;
    Sym size = s->input->shape.dims[s->axis];
    if (!s->indices->constant_depth)
        return false;
    const void *indices = constant_data(pool, s->indices);
    Map seen = {.arena = pool->nodes};
    for (int64_t step = 0; step < s->steps->value; step++) {
        int64_t place = scalar_load(s->indices->dtype, indices, step).i;
        if (place < 0 && !sym_is_const(size))
            return false;
        place += place < 0 ? size->value : 0;
        if (map_get(&seen, &place, sizeof place))
            return false;
        map_put(&seen, &place, sizeof place, s);
    }
    return true;
}

/* Every index that is out of range has the axis's size as its key. */
static Sorted sort_places(const Scatter *s) {
    Kernel *kernel = s->kernel;
    Sym size = s->input->shape.dims[s->axis];
    Tabulation keys = {.dtype = size->high <= INT32_MAX ? DTYPE_I32 : DTYPE_I64,
                       .shape = {2, {sym_const(kernel->pool, 1), s->steps}}};
    keys.index = index_variables(&keys.shape);
    ScatterPlace place = scatter_place(kernel, keys.index.at[1]);
    keys.element = expr_cast(expr_select(place.is_inside, place.position, expr_index(size)), keys.dtype);
    return gpu_sort(kernel, &keys, s->steps, "scatter");
}

/* Whether the sorted indices differ on the two sides of the border before number `position`. */
static Expr is_border(const Scatter *s, const Sorted *sorted, Sym position) {
    Expr is_same = expr_binary(EXPR_EQ, sorted_key(sorted, sym_plus(position, -1)), sorted_key(sorted, position));
    Expr differs = expr_if(sym_within(sym_plus(position, -1), sym_plus(s->steps, -1)), expr_unary(EXPR_NOT, is_same),
                           expr_condition(sym_const(position->pool, 1)));
    return lower(scope_create(s->function, 1), differs);
}

static void update_sorted(const Scatter *s, const Sorted *sorted, Sym position) {
    Sym step = sym_variable("step", s->steps);
    loop_bind_symbol(s->function, step, lower(scope_create(s->function, 1), sorted_origin(sorted, position)));
    update(s, step);
}

/* Of equal indices, the last one's thread replaces the element, or the first one's combines them all. */
static void schedule_sorted(Scatter *s) {
    Sorted sorted = sort_places(s);
    open_threads(s, s->steps, "scatter: update");
    Function *function = s->function;
    Sym position = s->own.at[1];
    if (((const ScatterAttributes *)s->kernel->result->node->attributes)->kind == SCATTER_REPLACE) {
        loop_if(function, is_border(s, &sorted, sym_plus(position, 1)));
        update_sorted(s, &sorted, position);
    } else {
        loop_if(function, is_border(s, &sorted, position));
        position = loop_range(function, "next", position, s->steps);
        update_sorted(s, &sorted, position);
        loop_break_if(function, is_border(s, &sorted, sym_plus(position, 1)));
        loop_end(function);
    }
    loop_end(function);
    loop_end(function);
}

void gpu_schedule_scatter(Kernel *kernel) {
    const Node *node = kernel->result->node;
    if (!scatter_copy(kernel, &gpu_schedules))
        return;
    Scatter s = {kernel,
                 node->operands[0],
                 node->operands[1],
                 node->operands[2],
                 (int)((const ScatterAttributes *)node->attributes)->axis,
                 shape_count(kernel->pool, &node->operands[1]->shape),
                 .rests = scatter_clear_rests(kernel, &gpu_schedules)};
    if (are_distinct(&s)) {
        open_threads(&s, s.steps, "scatter: update");
        update(&s, s.own.at[1]);
        loop_end(s.function);
        return;
    }
    Sym is_short = sym_le(s.steps, sym_const(kernel->pool, MOST_SERIAL_STEPS));
    if (gpu_begin_variant(kernel, is_short))
        schedule_serial(&s);
    if (gpu_begin_variant(kernel, sym_not(is_short)))
        schedule_sorted(&s);
}
