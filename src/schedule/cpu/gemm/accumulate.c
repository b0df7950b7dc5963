/* The loop that accumulates into a register tile. */
#include "schedule/cpu/gemm/accumulate.h"

#include "base/integer.h"
#include "schedule/cpu/gemm/long_sum.h"

enum { LINE_BITS = 512, MAX_UNROLL = 4, UNROLLED_FMAS = 48 };

void depth_add(Depth *depth, Sym extent, Sym stride) {
    if (sym_is(extent, 1))
        return;
    if (depth->count && depth->strides[depth->count - 1] == sym_mul(extent, stride))
        extent = sym_mul(extent, depth->extents[--depth->count]);
    depth->extents[depth->count] = extent;
    depth->strides[depth->count++] = stride;
}

Sym depth_steps(Pool *pool, const Depth *depth) {
    Sym steps = sym_const(pool, 1);
    for (int i = 0; i < depth->count; i++)
        steps = sym_mul(steps, depth->extents[i]);
    return steps;
}

/* The operands as pointers, which leaves only small offsets in the inner loop. */
typedef struct Cursors {
    const Buffer *rows[MAX_TILE_ROWS];
    Sym row_offsets[MAX_TILE_ROWS];
    const Buffer *panel, *streams[MAX_STREAMS];
} Cursors;

static Cursors place_cursors(const Tile *tile, const TileOperands *operands) {
    Function *function = tile->function;
    Cursors cursors = {.panel = loop_view(function, operands->panel, operands->panel_offset)};
    for (int row = 0; row < tile->shape.rows; row++) {
        Sym distance = sym_sub(operands->row_offsets[row], operands->row_offsets[0]);
        bool shares = row && sym_is_const(distance);
        cursors.rows[row] = shares ? cursors.rows[0] : loop_view(function, operands->left, operands->row_offsets[row]);
        cursors.row_offsets[row] = shares ? distance : sym_const(function->pool, 0);
    }
    for (int i = 0; i < operands->stream_count; i++)
        cursors.streams[i] = loop_view(function, operands->streams[i].buffer, operands->streams[i].offset);
    return cursors;
}

Expr tile_read(const Tile *tile, const char *primitive, const Buffer *buffer, Sym offset) {
    return loop_define(tile->function,
                       expr_primitive(primitive, DTYPE_F32, tile->lanes, expr_address(buffer, offset), NULL, NULL));
}

static void emit_step(const Tile *tile, const Cursors *cursors, Sym step, Sym left_offset) {
    const MicroKernel *micro = tile->micro;
    Expr columns[MAX_TILE_VECTORS];
    for (int vector = 0; vector < tile->shape.vectors; vector++) {
        Sym number = sym_plus(sym_times(step, tile->shape.vectors), vector);
        columns[vector] =
            tile_read(tile, micro->load, cursors->panel, sym_times(number, micro_kernel_columns(micro, tile->lanes)));
    }
    for (int row = 0; row < tile->shape.rows; row++) {
        Expr element =
            tile_read(tile, micro->broadcast, cursors->rows[row], sym_add(cursors->row_offsets[row], left_offset));
        for (int vector = 0; vector < tile->shape.vectors; vector++) {
            Expr sum = tile->sums[row][vector];
            loop_assign(tile->function, sum,
                        expr_primitive(micro->multiply_add, sum->dtype, tile->lanes, element, columns[vector], sum));
        }
    }
}

static int choose_unroll(TileShape shape, Sym extent) {
    if (sym_is_const(extent) && extent->value <= MAX_UNROLL)
        return (int)int_max(extent->value, 1);
    int unroll = (int)int_min(MAX_UNROLL, int_max(UNROLLED_FMAS / (shape.rows * shape.vectors), 1));
    while (!sym_is(sym_mod(extent, sym_const(extent->pool, unroll)), 0))
        unroll--;
    return unroll;
}

void tile_prefetch_panel(const Tile *tile, TileOperands *operands, Sym sharers, Sym share) {
    Sym width = sym_const(share->pool, tile_columns(tile));
    Sym stride = loop_bind(tile->function, "stride", sym_plus(sym_div(sym_plus(width, -1), sharers), 1));
    Sym start = sym_mul(sym_add(sym_mul(share, stride), width), depth_steps(share->pool, &operands->depth));
    operands->streams[operands->stream_count++] =
        (Stream){operands->panel, sym_add(operands->panel_offset, start), stride};
}

/* Where a long sum is cut into runs: after every `positions` of one axis of the depth. */
typedef struct Runs {
    int axis; /* -1 if it is one run */
    int64_t positions;
} Runs;

static Runs plan_runs(const Depth *depth) {
    int64_t inner = 1;
    for (int axis = depth->count - 1; axis >= 0; axis--) {
        Sym extent = depth->extents[axis];
        int64_t most = MAX_RUN_STEPS / inner;
        if (extent->high <= most) {
            inner *= int_max(extent->high, 1);
            continue;
        }
        /* Equal runs give their loops a constant count. */
        for (int64_t positions = most; sym_is_const(extent) && 2 * positions > most; positions--)
            if (extent->value % positions == 0)
                return (Runs){axis, positions};
        return (Runs){axis, most};
    }
    return (Runs){-1, 0};
}

void tile_accumulate(const Tile *tile, const TileOperands *operands) {
    Function *function = tile->function;
    Cursors cursors = place_cursors(tile, operands);
    const Depth *depth = &operands->depth;
    Sym step = sym_const(function->pool, 0), left_offset = step, stride = step;
    Sym last_step = step, last_offset = step; /* of the innermost axis */
    LongSum sum = long_sum_begin(tile, depth_steps(function->pool, depth));
    Runs runs = sum.totals ? plan_runs(depth) : (Runs){-1, 0};
    int unroll = 1;
    for (int axis = 0; axis < depth->count; axis++) {
        bool is_innermost = axis == depth->count - 1, is_partial = !axis && operands->begin;
        Sym extent = sym_plus(depth->extents[axis], is_innermost && depth->overlap ? -1 : 0);
        Sym begin = is_partial ? operands->begin : sym_const(function->pool, 0);
        Sym count = is_partial ? sym_sub(operands->end, begin) : extent;
        step = sym_mul(step, depth->extents[axis]);
        if (axis == runs.axis) {
            Sym length = sym_const(function->pool, runs.positions);
            Sym done = sym_mul(loop_for(function, "run", sym_ceil_div(count, length)), length);
            begin = sym_add(begin, done);
            count = sym_is(sym_mod(count, length), 0) ? length : sym_min(sym_sub(count, done), length);
            long_sum_carry(&sum, sym_add(step, begin));
        }
        unroll = is_innermost ? choose_unroll(tile->shape, count) : 1;
        Sym position = sym_add(begin, sym_times(loop_for(function, "k", sym_over(count, unroll)), unroll));
        stride = depth->strides[axis];
        last_step = sym_add(step, extent);
        last_offset = sym_add(left_offset, sym_mul(extent, stride));
        step = sym_add(step, position);
        left_offset = sym_add(left_offset, sym_mul(position, stride));
    }
    for (int i = 0; i < operands->stream_count; i++)
        for (int64_t line = 0; line < unroll * operands->streams[i].stride->high;
             line += LINE_BITS / dtype_bits(operands->streams[i].buffer->dtype))
            loop_prefetch(function, cursors.streams[i], sym_plus(sym_mul(step, operands->streams[i].stride), line));
    for (int i = 0; i < unroll; i++)
        emit_step(tile, &cursors, sym_plus(step, i), sym_add(left_offset, sym_times(stride, i)));
    for (int axis = 0; axis < depth->count; axis++) {
        loop_end(function);
        if (!axis && depth->overlap)
            emit_step(tile, &cursors, last_step, sym_plus(last_offset, -depth->overlap));
    }
    if (runs.axis >= 0)
        loop_end(function);
    long_sum_end(&sum);
}
