/* The table of a GPU's schedules, and the packing of elements that share a byte. */
#include "schedule/gpu/schedule.h"

#include "schedule/gpu/stage.h"

/* A thread fills one byte. */
static void schedule_packing(Kernel *kernel, const Buffer *packed, Sym count) {
    Sym per_byte = sym_const(kernel->pool, 8 / dtype_bits(packed->dtype));
    Function *function;
    Sym begin = sym_mul(gpu_open_threads(kernel, sym_ceil_div(count, per_byte), "pack", &function), per_byte);
    Sym element = loop_range(function, "i", begin, sym_min(sym_add(begin, per_byte), count));
    loop_store(function, packed, element, expr_load(kernel->output, element), NULL);
    loop_end(function);
    loop_end(function);
}

const Schedules gpu_schedules = {.map = gpu_schedule_map,
                                 .contraction = gpu_schedule_gemm,
                                 .scan = gpu_schedule_scan,
                                 .scatter = gpu_schedule_scatter,
                                 .top_k = gpu_schedule_top_k,
                                 .prepare = gpu_limit_parameters,
                                 .pack = schedule_packing,
                                 .read_packed = gpu_read_packed};
