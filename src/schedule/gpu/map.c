/* Computes each element of a tensor from its meaning.
 *
 * Without a long reduction, each thread takes a strip of elements. With one, a crew takes each place on the axes that
 * the reduction depends on: that covers sums over rows and columns, softmax and norms. A reduction that would be
 * repeated, or would leave most of the device idle, is first computed in a stage of its own. */
#include "base/integer.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/thread_group.h"

enum {
    STRIP_WIDTH = 4,
    LONG_REDUCTION = 16, /* terms */
    FEWEST_TERMS = 4,    /* that are worth a member of a crew */
    MOST_TERMS = 64,     /* for one thread, while the device has threads to spare */
    MOST_PARTS = 256,
};

typedef struct Job {
    Kernel *kernel;
    Shape variables;
    Expr element;
    const Buffer *destination;
    Sym offset;
    const char *purpose;
} Job;

/* How crews would share a job. */
typedef struct Crews {
    Axes outer, inner; /* a crew has one place on the first, and all of the second */
    int64_t count, terms;
    int size;
    bool is_column;
} Crews;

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

static Crews plan_crews(const Job *job, Expr reduction, SymSet shared) {
    Pool *pool = job->kernel->pool;
    Crews crews = {.outer = axes_select(&job->variables, shared, true, job->element, job->offset),
                   .inner = axes_select(&job->variables, shared, false, job->element, job->offset),
                   .size = 1};
    Expr term;
    Axes reduced = crew_reduced_axes(reduction, &term);
    crews.is_column = runs_down_columns(term, &reduced, &crews.outer);
    crews.count = typical_count(pool, &crews.outer);
    crews.terms = int_max(typical_count(pool, &reduced), typical_count(pool, &crews.inner));
    /* A row needs a warp to read whole lines of memory. */
    int least = crews.is_column ? 1 : WARP_THREADS, most = crews.is_column ? WARP_THREADS : BLOCK_THREADS;
    while (crews.size < most && 2 * crews.size * FEWEST_TERMS <= crews.terms &&
           (crews.size < least || crews.count * crews.size < gpu_capacity(job->kernel->target->gpu)))
        crews.size *= 2;
    return crews;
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

/* Adds a stage with `parts` crews for each place. A crew past the last place repeats it, since it must still reach the
 * barriers; `*exists` tells which. */
static Crew open_crews(const Job *job, const Crews *crews, int64_t parts, Sym *part, Sym *exists) {
    Kernel *kernel = job->kernel;
    Pool *pool = kernel->pool;
    Sym count = shape_count(pool, &crews->outer.shape), per_block = sym_const(pool, BLOCK_THREADS / crews->size);
    Sym has_elements = sym_lt(sym_const(pool, 0), shape_count(pool, &crews->inner.shape));
    const char *algorithm = arena_format(pool->arena, "%s, %d thread%s for each %s", job->purpose, crews->size,
                                         crews->size > 1 ? "s" : "", crews->is_column ? "column" : "row");
    Sym blocks = sym_mul(sym_times(sym_ceil_div(count, per_block), parts), has_elements);
    Function *function = gpu_add_stage(kernel, blocks, BLOCK_THREADS, NULL, algorithm);
    Crew crew = crew_create(function, scope_create(function, 1), crews->size, crews->is_column);
    Sym number = sym_add(sym_mul(sym_over(function->task, parts), per_block), crew.number);
    *part = sym_mod(function->task, sym_const(pool, parts));
    *exists = sym_lt(number, count);
    Strip place = {function, crew.scope, sym_const(pool, 0), 1};
    axes_bind(&crews->outer, &place, sym_max(sym_min(number, sym_plus(count, -1)), sym_const(pool, 0)));
    return crew;
}

static void emit_crews(const Job *job, const Crews *crews) {
    Sym part, exists;
    Crew crew = open_crews(job, crews, 1, &part, &exists);
    Expr element = crew_reduce_all(&crew, job->element, LONG_REDUCTION);
    loop_if(crew.function, expr_condition(exists));
    crew_store(&crew, &crews->inner, job->destination, job->offset, element);
    loop_end(crew.function);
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

/* Several crews each reduce a part. Returns the reduction of what they found. */
static Expr reduce_in_parts(const Job *whole, Expr reduction, int64_t parts) {
    Kernel *kernel = whole->kernel;
    Tabulation table = tabulate_reduction(whole, reduction);
    Sym places = shape_count(kernel->pool, &table.shape), count = sym_const(kernel->pool, parts);
    Job job = {kernel,
               axes_of_table(&table),
               reduction,
               kernel_temporary(kernel, reduction->dtype, &(Shape){2, {count, places}}),
               index_flatten(kernel->pool, &table.index, &table.shape),
               "partial reduction"};
    Crews crews = plan_crews(&job, reduction, reduction->symbols);
    Sym part, exists;
    Crew crew = open_crews(&job, &crews, parts, &part, &exists);
    Expr total = crew_reduce(&crew, reduction, part, parts);
    loop_if(crew.function, expr_condition(sym_and(exists, sym_eq(crew.member, sym_const(kernel->pool, 0)))));
    lower_store(crew.scope, job.destination, sym_add(sym_mul(part, places), job.offset), total);
    loop_end(crew.function);
    part = sym_variable("part", count);
    return expr_reduce(reduction->combine, part,
                       expr_load(job.destination, sym_add(sym_mul(part, places), job.offset)));
}

/* How many times more threads the device has than the crews would use, if each of those has much to do; else 1. */
static int64_t spare_crews(const Job *job, const Crews *crews) {
    int64_t spare = gpu_capacity(job->kernel->target->gpu) / crews->size / crews->count;
    return spare >= 4 && crews->terms / crews->size > MOST_TERMS ? spare : 1;
}

/* What can stand for the first reduction once a stage has been added for it; NULL if the crews can do without. */
static Expr reduce_beforehand(const Job *job, const ExprList *reductions, const Crews *crews, SymSet shared) {
    Expr first = reductions->at[0];
    int64_t spare = spare_crews(job, crews);
    if (spare > 1 && !crews->inner.shape.rank && reductions->count == 1)
        return reduce_in_parts(job, first,
                               int_min(int_min(spare, MOST_PARTS), crews->terms / crews->size / (MOST_TERMS / 4)));
    bool is_repeated = false;
    for (int i = 0; i < reductions->count; i++)
        for (int axis = 0; axis < job->variables.rank; axis++)
            is_repeated |= symset_has(shared, job->variables.dims[axis]) &&
                           !symset_has(reductions->at[i]->symbols, job->variables.dims[axis]);
    Tabulation table = tabulate_reduction(job, first);
    return spare > 1 || is_repeated ? gpu_schedule_temporary(job->kernel, &table, "reduction") : NULL;
}

void gpu_schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset,
                      const char *purpose) {
    if (sym_is(shape_count(kernel->pool, &table->shape), 0))
        return;
    Job job = {kernel, axes_of_table(table), table->element, destination, offset, purpose};
    for (ExprList reductions; (reductions = crew_find_reductions(job.element, LONG_REDUCTION)).count;) {
        SymSet shared = {0};
        for (int i = 0; i < reductions.count; i++)
            shared = symset_union(kernel->pool->nodes, shared, reductions.at[i]->symbols);
        Crews crews = plan_crews(&job, reductions.at[0], shared);
        Expr replacement = reduce_beforehand(&job, &reductions, &crews, shared);
        if (replacement) {
            job.element = expr_replace(job.element, reductions.at[0], replacement);
        } else if (crews.size > 1 || crews.inner.shape.rank) {
            emit_crews(&job, &crews);
            return;
        } else {
            break;
        }
    }
    emit_threads(&job);
}

Expr gpu_schedule_temporary(Kernel *kernel, const Tabulation *table, const char *purpose) {
    const Buffer *temporary = kernel_temporary(kernel, table->dtype, &table->shape);
    Sym offset = index_flatten(kernel->pool, &table->index, &table->shape);
    gpu_schedule_map(kernel, table, temporary, offset, purpose);
    return expr_load(temporary, offset);
}
