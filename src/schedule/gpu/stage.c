/* Adds stages to a GPU's kernel, and numbers their threads. */
#include "schedule/gpu/stage.h"

#include "target/gpu.h"

Function *gpu_add_stage(Kernel *kernel, Sym blocks, int threads, Sym flops, const char *algorithm) {
    Function *function = kernel_add_stage(kernel, blocks, flops, algorithm);
    function->thread = sym_variable("thread", sym_const(kernel->pool, threads));
    function->residents = BUSY_THREADS / threads;
    return function;
}

Sym gpu_open_threads(Kernel *kernel, Sym count, const char *algorithm, Function **function) {
    int threads = BLOCK_THREADS;
    while (threads > WARP_THREADS && count->high <= threads / 2)
        threads /= 2;
    Sym blocks = sym_ceil_div(count, sym_const(kernel->pool, threads));
    Function *stage = *function = gpu_add_stage(kernel, blocks, threads, NULL, algorithm);
    Sym number = sym_add(sym_times(stage->task, threads), stage->thread);
    loop_if(stage, expr_condition(sym_lt(number, count)));
    if (sym_is(count, 1))
        return sym_const(kernel->pool, 0);
    Sym own = sym_variable("own", count);
    loop_bind_symbol(stage, own, expr_index(number));
    return own;
}

Index gpu_open_grid(Kernel *kernel, const Shape *shape, const char *algorithm, Function **function) {
    Index index =
        index_unflatten(gpu_open_threads(kernel, shape_count(kernel->pool, shape), algorithm, function), shape);
    for (int axis = 0; axis < shape->rank; axis++)
        index.at[axis] = loop_bind(*function, "i", index.at[axis]);
    return index;
}

Sym gpu_require(Kernel *kernel, Sym condition) {
    Sym before = kernel->condition;
    kernel->condition = before ? sym_and(before, condition) : condition;
    return before;
}

bool gpu_begin_variant(Kernel *kernel, Sym condition) {
    kernel->condition = condition;
    return !sym_is(condition, 0);
}

const Buffer *gpu_temporary(Kernel *kernel, DType dtype, const Shape *shape) {
    Sym count = shape_count(kernel->pool, shape);
    return kernel_temporary(kernel, dtype,
                            &(Shape){1, {kernel->condition ? sym_mul(count, kernel->condition) : count}});
}
