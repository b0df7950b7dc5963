/* Runs the instructions of loop/rows.h over a tensor. Float32 has fast paths; all else goes lane by lane. */
#include "loop/evaluate.h"

#include <string.h>

#include "base/integer.h"
#include "loop/apply.h"
#include "loop/rows.h"
#include "loop/scalar.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { SHORT_SUM = 16 }; /* terms */

typedef float Quad __attribute__((vector_size(16)));
typedef float StoredQuad __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct Machine {
    int length; /* of the current row */
    const Failure *failure;
} Machine;

static void run_block(Machine *machine, const RowBlock *block);

static inline Scalar get(const RowRegister *source, int lane) {
    lane &= source->lane_mask;
    return source->floats ? (Scalar){.f = source->floats[lane]} : source->scalars[lane];
}

static inline int64_t get_integer(const RowRegister *source, int lane) {
    return source->scalars[lane & source->lane_mask].i;
}

static inline Quad get_quad(const RowRegister *source, int lane) {
    const float *lanes = source->floats;
    if (source->lane_mask)
        return *(const StoredQuad *)(lanes + lane);
    return (Quad){lanes[0], lanes[0], lanes[0], lanes[0]};
}

static inline void set(RowRegister *target, int lane, Scalar value) {
    if (target->floats)
        target->floats[lane] = (float)value.f;
    else
        target->scalars[lane] = value;
}

static inline bool is_active(const RowRegister *mask, int lane) {
    return !mask || get_integer(mask, lane);
}

static void copy(RowRegister *target, const RowRegister *source, int count) {
    if (target->floats && source->lane_mask)
        memcpy(target->floats, source->floats, (size_t)count * sizeof(float));
    else
        for (int i = 0; i < count; i++)
            set(target, i, get(source, i));
}

static void run_multiply_add(const RowInstruction *step, int count) {
    const RowRegister factor = *step->args[0];
    const RowRegister addend = *step->args[1];
    int64_t coefficient = step->number;
    Scalar *out = step->result->scalars;
    for (int i = 0; i < count; i++)
        out[i].i = tn_fma_i64(get_integer(&factor, i), coefficient, get_integer(&addend, i));
}

static inline int64_t apply_atom(SymKind kind, int64_t a, int64_t b) {
    bool small = b != 0 && (uint64_t)(a | b) <= UINT32_MAX; /* so a far cheaper division will do */
    switch (kind) {
    case SYM_PRODUCT:
        return tn_mul_i64(a, b);
    case SYM_DIV:
        return small ? (uint32_t)a / (uint32_t)b : tn_div(a, b);
    case SYM_MOD:
        return small ? (uint32_t)a % (uint32_t)b : tn_mod(a, b);
    case SYM_MIN:
        return tn_min(a, b);
    case SYM_MAX:
        return tn_max(a, b);
    case SYM_BROADCAST:
        return tn_broadcast(a, b);
    case SYM_IS_ZERO:
        return tn_is_zero(a);
    default:
        return tn_nonnegative(a);
    }
}

static void run_atom(const RowInstruction *step, int count) {
    SymKind kind = step->sym->kind;
    for (int i = 0; i < count; i++)
        step->result->scalars[i].i = apply_atom(kind, get_integer(step->args[0], i), get_integer(step->args[1], i));
}

static inline float load_float(const void *data, int64_t offset) {
    float value = 0;
    memcpy(&value, (const char *)data + offset * (int64_t)sizeof value, sizeof value);
    return value;
}

static inline uint16_t load_half(const void *data, int64_t offset) {
    uint16_t value = 0;
    memcpy(&value, (const char *)data + offset * (int64_t)sizeof value, sizeof value);
    return value;
}

static void load_strided(float *out, const void *data, int64_t first, int64_t stride, int count) {
    if (stride == 1) {
        memcpy(out, (const char *)data + first * (int64_t)sizeof(float), (size_t)count * sizeof(float));
        return;
    }
    int i = 0;
    for (; i + 4 <= count; i += 4, first += 4 * stride)
        *(StoredQuad *)(out + i) = (Quad){load_float(data, first), load_float(data, first + stride),
                                          load_float(data, first + 2 * stride), load_float(data, first + 3 * stride)};
    for (; i < count; i++, first += stride)
        out[i] = load_float(data, first);
}

/* Lanes that are not active keep what they held. Inlining gives float32 a loop of its own. */
static ALWAYS_INLINE void load_lanes(const RowInstruction *step, DType dtype, const RowRegister *mask, int count) {
    const unsigned char *data = step->expr->buffer->data;
    const RowRegister offsets = *step->args[0];
    RowRegister result = *step->result;
    int64_t stride = step->number;
    for (int i = 0; i < count; i++) {
        if (!is_active(mask, i))
            continue;
        int64_t offset = tn_fma_i64(i, stride, get_integer(&offsets, i));
        if (dtype == DTYPE_F32)
            result.floats[i] = load_float(data, offset);
        else if (dtype == DTYPE_F16)
            result.floats[i] = tn_widen_f16(load_half(data, offset));
        else if (dtype == DTYPE_I8 || dtype == DTYPE_U8)
            result.scalars[i].i = dtype == DTYPE_U8 ? data[offset] : (int8_t)data[offset];
        else
            set(&result, i, scalar_load(dtype, data, offset));
    }
}

static void run_load(const RowInstruction *step, int count) {
    const Buffer *buffer = step->expr->buffer;
    const RowRegister *offsets = step->args[0];
    if (step->mask && !step->mask->any)
        return;
    /* An offset that all lanes share is that of an active lane too. */
    const RowRegister *mask = step->result->lane_mask && step->mask && !step->mask->all ? step->mask : NULL;
    if (buffer->dtype != DTYPE_F32) {
        load_lanes(step, buffer->dtype, mask, count);
    } else if (offsets->lane_mask) {
        load_lanes(step, DTYPE_F32, mask, count);
    } else {
        /* Evenly spaced offsets between two valid ones are valid. */
        int first = mask ? mask->first : 0;
        load_strided(step->result->floats + first, buffer->data, tn_fma_i64(first, step->number, offsets->scalars[0].i),
                     step->number, (mask ? mask->end : count) - first);
    }
}

/* Inlined with a constant `op`, this is a loop of one vector operation. */
static ALWAYS_INLINE void map_quads(ExprOp op, float *out, RowRegister *const *args, int count) {
    /* Copies, so that the stores below cannot alias them. */
    const RowRegister left = *args[0];
    const RowRegister right = *args[1];
    for (int i = 0; i < count; i += 4) {
        Quad a = get_quad(&left, i);
        Quad b = get_quad(&right, i);
        *(StoredQuad *)(out + i) = op == EXPR_MUL   ? a * b
                                   : op == EXPR_ADD ? a + b
                                   : op == EXPR_SUB ? a - b
                                   : op == EXPR_DIV ? a / b
                                   : op == EXPR_NEG ? -a
                                                    : a * b + get_quad(args[2], i);
    }
}

/* For an operator that gives a float32. Returns false if it has no fast path. */
static bool run_float_operator(const RowInstruction *step, int count) {
    float *out = step->result->floats;
    const RowRegister *first = step->args[0];
    switch (step->expr->op) {
#define QUAD_CASE(op)                          \
    case op:                                   \
        map_quads(op, out, step->args, count); \
        return true;
        QUAD_CASE(EXPR_ADD)
        QUAD_CASE(EXPR_SUB)
        QUAD_CASE(EXPR_MUL)
        QUAD_CASE(EXPR_DIV)
        QUAD_CASE(EXPR_NEG)
        QUAD_CASE(EXPR_FMA)
#undef QUAD_CASE
    case EXPR_CAST:
        if (step->expr->format != DTYPE_F32 || first->dtype == DTYPE_U64 || dtype_is_float(first->dtype))
            return false;
        for (int i = 0; i < count; i++)
            out[i] = (float)first->scalars[i].i;
        return true;
    default:
        return false;
    }
}

/* Inlined with a constant `op` and `dtype`, this is a loop of one operation. */
static ALWAYS_INLINE bool map_integers(ExprOp op, DType dtype, const RowInstruction *step, int count) {
    const RowRegister left = *step->args[0];
    const RowRegister right = *step->args[1];
    Scalar *out = step->result->scalars;
    for (int i = 0; i < count; i++) {
        int32_t a = (int32_t)get_integer(&left, i), b = (int32_t)get_integer(&right, i);
        out[i].i = op == EXPR_ADD      ? tn_add_i32(a, b)
                   : op == EXPR_MUL    ? tn_mul_i32(a, b)
                   : dtype == DTYPE_U8 ? (uint8_t)a
                                       : a;
    }
    return true;
}

/* The operators that pack 8-bit weights and sum them. Returns false for any other. */
static bool run_integer_operator(const RowInstruction *step, int count) {
    Expr expr = step->expr;
    if (!dtype_is_integer(expr->args[0]->dtype))
        return false;
    if (expr->op == EXPR_CAST && expr->format == DTYPE_U8)
        return map_integers(EXPR_CAST, DTYPE_U8, step, count);
    if (expr->op == EXPR_CAST)
        return expr->format == DTYPE_I32 && map_integers(EXPR_CAST, DTYPE_I32, step, count);
    return expr->dtype == DTYPE_I32 && ((expr->op == EXPR_ADD && map_integers(EXPR_ADD, DTYPE_I32, step, count)) ||
                                        (expr->op == EXPR_MUL && map_integers(EXPR_MUL, DTYPE_I32, step, count)));
}

static Scalar apply_operator(const RowInstruction *step, int lane) {
    Expr expr = step->expr;
    DType from = expr->args[0]->dtype;
    Scalar a = get(step->args[0], lane);
    Scalar b = get(step->args[1], lane);
    uint64_t bits = 0;
    switch (expr->op) {
    case EXPR_CAST:
        return scalar_cast(a, from, expr->format);
    case EXPR_BITCAST:
        scalar_store(from, &bits, 0, a);
        return scalar_load(expr->dtype, &bits, 0);
    case EXPR_FMA:
        return scalar_apply(EXPR_ADD, from, scalar_apply(EXPR_MUL, from, a, b), get(step->args[2], lane));
    default:
        return scalar_apply(expr->op, from, a, b);
    }
}

static void run_operator(const RowInstruction *step, int count) {
    if ((step->result->floats ? run_float_operator : run_integer_operator)(step, count))
        return;
    for (int i = 0; i < count; i++)
        set(step->result, i, apply_operator(step, i));
}

static void run_select(const RowInstruction *step, int count) {
    const RowRegister *condition = step->args[0];
    if (!condition->lane_mask || (step->mask && step->mask->all)) {
        copy(step->result, step->args[get_integer(condition, 0) ? 1 : 2], count);
        return;
    }
    for (int i = 0; i < count; i++) {
        const RowRegister *chosen = step->args[condition->scalars[i].i ? 1 : 2];
        if (step->result->floats)
            step->result->floats[i] = chosen->floats[i & chosen->lane_mask];
        else
            step->result->scalars[i] = chosen->scalars[i & chosen->lane_mask];
    }
}

static void run_mask(const RowInstruction *step, int count) {
    RowRegister *mask = step->result;
    int active = 0;
    for (int i = 0; i < count; i++) {
        mask->scalars[i].i = is_active(step->mask, i) && (get_integer(step->args[0], i) != 0) == step->number;
        if (!mask->scalars[i].i)
            continue;
        if (active++ == 0)
            mask->first = i;
        mask->end = i + 1;
    }
    mask->any = active > 0;
    mask->all = active == count;
}

/* A long sum in float32 would lose far more than the vector sums of generated code do. */
static void run_long_sum(Machine *machine, const RowInstruction *step, int count) {
    double sums[ROW_LENGTH];
    memset(sums, 0, (size_t)count * sizeof sums[0]);
    for (int64_t term = 0; term < step->number; term++) {
        step->args[1]->scalars[0].i = term;
        run_block(machine, step->body);
        for (int i = 0; i < count; i++)
            sums[i] += step->args[0]->floats[i];
    }
    for (int i = 0; i < count; i++)
        step->result->floats[i] = (float)sums[i];
}

static void run_reduce(Machine *machine, const RowInstruction *step, int count) {
    RowRegister *total = step->result;
    bool sums_floats = total->floats && step->expr->combine == EXPR_ADD;
    if (sums_floats && step->number > SHORT_SUM) {
        run_long_sum(machine, step, count);
        return;
    }
    for (int64_t term = 0; term < step->number; term++) {
        step->args[1]->scalars[0].i = term;
        run_block(machine, step->body);
        if (term == 0)
            copy(total, step->args[0], count);
        else if (sums_floats)
            map_quads(EXPR_ADD, total->floats, (RowRegister *[3]){total, step->args[0]}, count);
        else
            for (int i = 0; i < count; i++)
                set(total, i, scalar_apply(step->expr->combine, total->dtype, get(total, i), get(step->args[0], i)));
    }
}

static void run_check(Machine *machine, const RowInstruction *step) {
    for (int i = 0; i < machine->length && !machine->failure; i++)
        if (is_active(step->mask, i) && !get_integer(step->args[0], i))
            machine->failure = step->expr->failure;
}

static void run_block(Machine *machine, const RowBlock *block) {
    for (int i = 0; i < block->instructions.count; i++) {
        const RowInstruction *step = &block->instructions.at[i];
        int count = step->result->lane_mask ? machine->length : 1;
        switch (step->opcode) {
        case ROW_COPY:
            copy(step->result, step->args[0], count);
            break;
        case ROW_MULTIPLY_ADD:
            run_multiply_add(step, count);
            break;
        case ROW_ATOM:
            run_atom(step, count);
            break;
        case ROW_LOAD:
            run_load(step, count);
            break;
        case ROW_OPERATOR:
            run_operator(step, count);
            break;
        case ROW_SELECT:
            run_select(step, count);
            break;
        case ROW_MASK:
            run_mask(step, count);
            break;
        case ROW_RUN:
            if (!step->mask || step->mask->any)
                run_block(machine, step->body);
            break;
        case ROW_REDUCE:
            run_reduce(machine, step, count);
            break;
        case ROW_CHECK:
            run_check(machine, step);
            break;
        }
    }
}

static void run_row_block(Machine *machine, const RowProgram *program, int64_t first, int length) {
    machine->length = length;
    program->row.counter->scalars[0].i = first;
    for (int i = 0; i < length; i++)
        program->columns->scalars[i].i = first + i;
    run_block(machine, program->row.block);
}

/* The elements to write. */
typedef struct Range {
    DType dtype;
    int64_t begin, end;
    char *out;
} Range;

static void store_lanes(const Range *range, int64_t element, const RowRegister *source, int first, int count) {
    int64_t place = element - range->begin;
    if (range->dtype == DTYPE_F32 && source->lane_mask)
        memcpy(range->out + place * (int64_t)sizeof(float), source->floats + first, (size_t)count * sizeof(float));
    else
        for (int i = 0; i < count; i++)
            scalar_store(range->dtype, range->out, place + i, get(source, first + i));
}

/* The counters of each loop that a range may need, both ends included. */
typedef struct Box {
    int64_t first[MAX_RANK], last[MAX_RANK];
} Box;

static Box enter_box(const RowProgram *program, const Range *range) {
    Box box = {{0}, {0}};
    for (int i = 0; i < program->loop_count; i++) {
        const RowLoop *loop = &program->loops[i];
        int64_t first = range->begin / loop->stride;
        int64_t last = (range->end - 1) / loop->stride;
        bool wraps = first / loop->extent != last / loop->extent;
        box.first[i] = loop->counter->scalars[0].i = wraps ? 0 : first % loop->extent;
        box.last[i] = wraps ? loop->extent - 1 : last % loop->extent;
    }
    return box;
}

/* Returns the outermost loop whose counter changed, or -1 at the end. */
static int next_row(const RowProgram *program, const Box *box) {
    int loop = program->loop_count - 1;
    for (; loop >= 0 && ++program->loops[loop].counter->scalars[0].i > box->last[loop]; loop--)
        program->loops[loop].counter->scalars[0].i = box->first[loop];
    return loop;
}

/* Writes what `range` holds of the row that starts at element `start`. */
static void write_row(Machine *machine, const RowProgram *program, const Range *range, int64_t start) {
    bool whole = program->row.block == program->prologue;
    int64_t end = int_min(range->end - start, program->row.extent);
    for (int64_t column = int_max(range->begin - start, 0); column < end; column += ROW_LENGTH) {
        int count = (int)int_min(end - column, ROW_LENGTH);
        if (!whole)
            run_row_block(machine, program, column, count);
        store_lanes(range, start + column, program->result, whole ? (int)column : 0, count);
    }
}

static const Failure *run_program(const RowProgram *program, const Range *range) {
    Machine machine = {.length = 1};
    if (program->row.block == program->prologue)
        run_row_block(&machine, program, 0, (int)program->row.extent);
    else
        run_block(&machine, program->prologue);

    Box box = enter_box(program, range);
    /* The loops from `stale` inward have not yet run their blocks for their current counters. */
    for (int stale = 0; stale >= 0 && !machine.failure; stale = (int)int_min(stale, next_row(program, &box))) {
        int64_t start = 0;
        for (int i = 0; i < program->loop_count; i++)
            start += program->loops[i].counter->scalars[0].i * program->loops[i].stride;
        if (start + program->row.extent <= range->begin || start >= range->end)
            continue;
        for (; stale < program->loop_count; stale++)
            run_block(&machine, program->loops[stale].block);
        write_row(&machine, program, range, start);
    }
    return machine.failure;
}

const Failure *tabulate(const Tabulation *table, int64_t begin, int64_t end, void *out) {
    if (begin >= end)
        return NULL;
    if (dtype_is_packed(table->dtype)) /* so that the last byte's unused bits are 0 */
        memset(out, 0, (size_t)dtype_bytes(table->dtype, end - begin));
    Arena *arena = arena_create_scratch(table->element->pool->arena);
    RowProgram program = rows_compile(arena, table);
    const Failure *failure = run_program(&program, &(Range){table->dtype, begin, end, out});
    arena_free(arena);
    return failure;
}
