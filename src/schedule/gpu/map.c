/* Computes each element of a tensor from its meaning.
 *
 * Without a long reduction, each thread takes a strip of elements. With one, a thread group takes each position on the
 * axes that the reduction depends on: that covers sums over rows and columns, softmax and norms. A reduction that would
 * be repeated, or would leave most of the device idle, is first computed in a stage of its own. One of dynamic
 * length has a second variant, for runs in which it is far longer than is typical. */
#include "base/integer.h"
#include "schedule/gpu/overflow.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/stage.h"
#include "schedule/gpu/thread_group.h"

enum {
    STRIP_WIDTH = 4,
    LONG_REDUCTION = 16, /* terms */
    FEWEST_TERMS = 4,    /* for each thread of a group */
    MOST_TERMS = 64,     /* for one thread, while the device has threads to spare */
    MOST_PARTS = 256,
    HUGE_REDUCTION = 1 << 18, /* the terms that a second variant is planned for */
};

typedef struct Job {
    Kernel *kernel;
    Shape variables;
    Expr element;
    const Buffer *destination;
    Sym offset;
    const char *purpose;
} Job;

/* How thread groups would share a job. */
typedef struct GroupPlan {
    Axes outer, inner; /* a group has one position on the first, and all of the second */
    int64_t count, terms;
    int size;
    bool is_column;
} GroupPlan;

static int64_t typical_count(Pool *pool, const Axes *axes) {
    return sym_typical(shape_count(pool, &axes->shape));
}

/* Neighbouring threads should read neighbouring elements. */
static bool runs_down_columns(Expr term, const Axes *reduced, const Axes *outer) {
    ExprList nodes = expr_nodes(term);
    for (int i = 0; i < nodes.count && outer->shape.rank; i++) {
        Expr node = nodes.at[i];
        if (node->op != EXPR_LOAD || !sym_uses(node->sym, reduced->variables.at[reduced->shape.rank - 1]))
            continue;
        Sym stride = sym_stride(node->sym, outer->variables.at[outer->shape.rank - 1]);
        if (stride && sym_is(stride, 1))
            return true;
    }
    return false;
}

static GroupPlan plan_groups(const Job *job, Expr reduction, SymSet shared) {
    Pool *pool = job->kernel->pool;
    GroupPlan groups = {.outer = axes_select(&job->variables, shared, true, job->element, job->offset),
                        .inner = axes_select(&job->variables, shared, false, job->element, job->offset),
                        .size = 1};
    Expr term;
    Axes reduced = thread_group_reduced_axes(reduction, &term);
    groups.is_column = runs_down_columns(term, &reduced, &groups.outer);
    groups.count = typical_count(pool, &groups.outer);
    groups.terms = int_max(typical_count(pool, &reduced), typical_count(pool, &groups.inner));
    /* A row needs a warp to read whole lines of memory. */
    int least = groups.is_column ? 1 : WARP_THREADS, most = groups.is_column ? WARP_THREADS : BLOCK_THREADS;
    while (groups.size < most && 2 * groups.size * FEWEST_TERMS <= groups.terms &&
           (groups.size < least || groups.count * groups.size < gpu_capacity(job->kernel->target->gpu)))
        groups.size *= 2;
    return groups;
}

static void emit_threads(const Job *job) {
    Kernel *kernel = job->kernel;
    Axes axes = axes_select(&job->variables, (SymSet){0}, false, job->element, job->offset);
    bool needs_threads = job->element->reduces &&
                         typical_count(kernel->pool, &axes) < STRIP_WIDTH * gpu_capacity(kernel->target->gpu) / 2;
    int width = needs_threads ? 1 : axes_width(&axes, STRIP_WIDTH);
    Function *function;
    Sym own = gpu_open_threads(kernel, axes_strip_count(&axes, kernel->pool, width), job->purpose, &function);
    Strip strip = strip_create(function, scope_create(function, 1), width);
    axes_bind(&axes, &strip, own);
    strip_store(&strip, job->destination, job->offset, job->element);
    loop_end(function);
}

/* Adds a stage with `parts` groups for each position. A group past the last position repeats it, since it must still
 * reach the barriers; `*exists` is false for such a group. */
static ThreadGroup open_groups(const Job *job, const GroupPlan *groups, int64_t parts, Sym *part, Sym *exists) {
    Kernel *kernel = job->kernel;
    Pool *pool = kernel->pool;
    Sym count = shape_count(pool, &groups->outer.shape), per_block = sym_const(pool, BLOCK_THREADS / groups->size);
    Sym has_elements = sym_lt(sym_const(pool, 0), shape_count(pool, &groups->inner.shape));
    const char *algorithm = arena_format(pool->arena, "%s, %d thread%s for each %s", job->purpose, groups->size,
                                         groups->size > 1 ? "s" : "", groups->is_column ? "column" : "row");
    Sym blocks = sym_mul(sym_times(sym_ceil_div(count, per_block), parts), has_elements);
    Function *function = gpu_add_stage(kernel, blocks, BLOCK_THREADS, NULL, algorithm);
    ThreadGroup group = thread_group_create(function, scope_create(function, 1), groups->size, groups->is_column);
    Sym number = sym_add(sym_mul(sym_over(function->task, parts), per_block), group.number);
    *part = sym_mod(function->task, sym_const(pool, parts));
    *exists = sym_lt(number, count);
    Strip place = {function, group.scope, sym_const(pool, 0), 1};
    axes_bind(&groups->outer, &place, sym_max(sym_min(number, sym_plus(count, -1)), sym_const(pool, 0)));
    return group;
}

static void emit_groups(const Job *job, const GroupPlan *groups) {
    Sym part, exists;
    ThreadGroup group = open_groups(job, groups, 1, &part, &exists);
    Expr element = thread_group_reduce_all(&group, job->element, LONG_REDUCTION);
    loop_if(group.function, expr_condition(exists));
    thread_group_store(&group, &groups->inner, job->destination, job->offset, element);
    loop_end(group.function);
}

static Tabulation tabulate_reduction(const Job *job, Expr reduction) {
    Tabulation table = {.dtype = reduction->dtype, .element = reduction};
    for (int i = 0; i < job->variables.rank; i++) {
        Sym variable = job->variables.dims[i];
        if (!symset_has(reduction->symbols, variable))
            continue;
        table.index.at[table.shape.rank] = variable;
        table.shape.dims[table.shape.rank++] = variable->extent;
    }
    return table;
}

/* Several groups each reduce a part. Returns the reduction of their results. */
static Expr reduce_in_parts(const Job *whole, Expr reduction, int64_t parts) {
    Kernel *kernel = whole->kernel;
    Tabulation table = tabulate_reduction(whole, reduction);
    Sym places = shape_count(kernel->pool, &table.shape), count = sym_const(kernel->pool, parts);
    Job job = {kernel,
               axes_of_table(&table),
               reduction,
               gpu_temporary(kernel, reduction->dtype, &(Shape){2, {count, places}}),
               index_flatten(kernel->pool, &table.index, &table.shape),
               "partial reduction"};
    GroupPlan groups = plan_groups(&job, reduction, reduction->symbols);
    Sym part, exists;
    ThreadGroup group = open_groups(&job, &groups, parts, &part, &exists);
    Expr total = thread_group_reduce(&group, reduction, part, parts);
    loop_if(group.function, expr_condition(sym_and(exists, sym_eq(group.member, sym_const(kernel->pool, 0)))));
    lower_store(group.scope, job.destination, sym_add(sym_mul(part, places), job.offset), total);
    loop_end(group.function);
    part = sym_variable("part", count);
    return expr_reduce(reduction->combine, part,
                       expr_load(job.destination, sym_add(sym_mul(part, places), job.offset)));
}

/* How many times more threads the device has than the groups would use, if each of those has much to do; else 1. */
static int64_t spare_groups(const Job *job, const GroupPlan *groups) {
    int64_t spare = gpu_capacity(job->kernel->target->gpu) / groups->size / groups->count;
    return spare >= 4 && groups->terms / groups->size > MOST_TERMS ? spare : 1;
}

static Job job_into_temporary(Kernel *kernel, const Tabulation *table, const char *purpose) {
    return (Job){kernel,
                 axes_of_table(table),
                 table->element,
                 gpu_temporary(kernel, table->dtype, &table->shape),
                 index_flatten(kernel->pool, &table->index, &table->shape),
                 purpose};
}

static void schedule_job(Job job);

/* Computes the first reduction in a stage of its own and returns its replacement, or returns NULL if that is not
 * needed. */
static Expr reduce_beforehand(const Job *job, const ExprList *reductions, const GroupPlan *groups, SymSet shared) {
    Expr first = reductions->at[0];
    int64_t spare = spare_groups(job, groups);
    if (spare > 1 && !groups->inner.shape.rank && reductions->count == 1)
        return reduce_in_parts(job, first,
                               int_min(int_min(spare, MOST_PARTS), groups->terms / groups->size / (MOST_TERMS / 4)));
    bool is_repeated = false;
    for (int i = 0; i < reductions->count; i++)
        for (int axis = 0; axis < job->variables.rank; axis++)
            is_repeated |= symset_has(shared, job->variables.dims[axis]) &&
                           !symset_has(reductions->at[i]->symbols, job->variables.dims[axis]);
    if (spare == 1 && !is_repeated)
        return NULL;
    Tabulation table = tabulate_reduction(job, first);
    Job own = job_into_temporary(job->kernel, &table, "reduction");
    schedule_job(own);
    return expr_load(own.destination, own.offset);
}

static void schedule_job(Job job) {
    Kernel *kernel = job.kernel;
    for (ExprList reductions; (reductions = thread_group_find_reductions(job.element, LONG_REDUCTION)).count;) {
        SymSet shared = {0};
        for (int i = 0; i < reductions.count; i++)
            shared = symset_union(kernel->pool->nodes, shared, reductions.at[i]->symbols);
        GroupPlan groups = plan_groups(&job, reductions.at[0], shared);
        Expr replacement = reduce_beforehand(&job, &reductions, &groups, shared);
        if (replacement) {
            job.element = expr_replace(job.element, reductions.at[0], replacement);
        } else if (groups.size > 1 || groups.inner.shape.rank) {
            emit_groups(&job, &groups);
            return;
        } else {
            break;
        }
    }
    emit_threads(&job);
}

/* The terms of a reduction that could be huge, and would then leave the device idle; or NULL. */
static Sym find_unbounded(const Job *job) {
    Pool *pool = job->kernel->pool;
    ExprList reductions = thread_group_find_reductions(job->element, 1);
    for (int i = 0; i < reductions.count; i++) {
        Expr term;
        Axes reduced = thread_group_reduced_axes(reductions.at[i], &term);
        Axes outer = axes_select(&job->variables, reductions.at[i]->symbols, true, job->element, job->offset);
        Sym terms = shape_count(pool, &reduced.shape);
        bool is_known_at_launch = true;
        for (int j = 0; j < terms->symbols.count; j++)
            is_known_at_launch &= !terms->symbols.at[j]->extent;
        if (is_known_at_launch && terms->high >= HUGE_REDUCTION && MOST_TERMS * sym_typical(terms) < HUGE_REDUCTION &&
            WARP_THREADS * typical_count(pool, &outer) < gpu_capacity(job->kernel->target->gpu))
            return terms;
    }
    return NULL;
}

void gpu_schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset,
                      const char *purpose) {
    if (sym_is(shape_count(kernel->pool, &table->shape), 0))
        return;
    Job job = {
        kernel, axes_of_table(table), overflow_check_stored(kernel, table->element, destination), destination, offset,
        purpose};
    Sym terms = find_unbounded(&job);
    if (!terms) {
        schedule_job(job);
        return;
    }
    Sym symbol = terms->symbols.at[0];
    int64_t usual_terms = sym_typical(terms), usual_size = sym_typical(symbol);
    Sym is_huge = sym_lt(sym_const(kernel->pool, MOST_TERMS * usual_terms), terms),
        before = gpu_require(kernel, sym_not(is_huge));
    schedule_job(job);
    kernel->condition = before;
    gpu_require(kernel, is_huge);
    sym_set_typical(symbol, usual_size * (HUGE_REDUCTION / usual_terms));
    schedule_job(job);
    sym_set_typical(symbol, usual_size);
    kernel->condition = before;
}

void gpu_store_fused(Kernel *kernel, const Value *value, DType dtype) {
    Tabulation table = kernel_tabulate(kernel, value);
    table.dtype = dtype;
    Job job = job_into_temporary(kernel, &table, "operand");
    gpu_schedule_map(kernel, &table, job.destination, job.offset, job.purpose);
    kernel_hold(kernel, &(Held){.value = value, .buffer = job.destination});
}
