/* Runs the instructions of loop/rows.h over a tensor. Float32 has fast paths; all else goes lane by lane. */
#include "loop/evaluate.h"

#include <string.h>

#include "base/integer.h"
#include "loop/rows.h"
#include "loop/scalar.h"

typedef float Quad __attribute__((vector_size(16), aligned(4), may_alias));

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
    return source->lane_mask ? *(const Quad *)(lanes + lane) : (Quad){lanes[0], lanes[0], lanes[0], lanes[0]};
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
    if (target->floats)
        for (int i = 0; i < count; i += 4)
            *(Quad *)(target->floats + i) = get_quad(source, i);
    else
        for (int i = 0; i < count; i++)
            target->scalars[i] = get(source, i);
}

static void run_multiply_add(const RowInstruction *step, int count) {
    for (int i = 0; i < count; i++)
        step->result->scalars[i].i =
            tn_fma_i64(get_integer(step->args[0], i), step->number, get_integer(step->args[1], i));
}

static inline int64_t apply_atom(SymKind kind, int64_t a, int64_t b) {
    switch (kind) {
    case SYM_PRODUCT:
        return tn_mul_i64(a, b);
    case SYM_DIV:
        return tn_div(a, b);
    case SYM_MOD:
        return tn_mod(a, b);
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

static void load_strided(float *out, const void *data, int64_t first, int64_t stride, int count) {
    if (stride == 1) {
        memcpy(out, (const char *)data + first * (int64_t)sizeof(float), (size_t)count * sizeof(float));
        return;
    }
    int i = 0;
    for (; i + 4 <= count; i += 4, first += 4 * stride)
        *(Quad *)(out + i) = (Quad){load_float(data, first), load_float(data, first + stride),
                                    load_float(data, first + 2 * stride), load_float(data, first + 3 * stride)};
    for (; i < count; i++, first += stride)
        out[i] = load_float(data, first);
}

static void run_load(const RowInstruction *step, int count) {
    const Buffer *buffer = step->expr->buffer;
    const RowRegister *offsets = step->args[0];
    /* A branch runs only if some lane takes it, and an offset that all lanes share is that lane's too. */
    const RowRegister *mask = step->result->lane_mask && step->mask && !step->mask->all ? step->mask : NULL;
    if (buffer->dtype == DTYPE_F32 && !mask && !offsets->lane_mask) {
        load_strided(step->result->floats, buffer->data, offsets->scalars[0].i, step->number, count);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (!is_active(mask, i))
            continue;
        int64_t offset = tn_fma_i64(i, step->number, get_integer(offsets, i));
        if (buffer->dtype == DTYPE_F32)
            step->result->floats[i] = load_float(buffer->data, offset);
        else
            set(step->result, i, scalar_load(buffer->dtype, buffer->data, offset));
    }
}

/* Returns false for an operator that has no fast path. */
static bool run_float_operator(const RowInstruction *step, int count) {
    ExprOp op = step->expr->op;
    if (op != EXPR_MUL && op != EXPR_ADD && op != EXPR_SUB && op != EXPR_DIV && op != EXPR_FMA)
        return false;
    /* Copies, so that the stores below cannot alias them. */
    const RowRegister left = *step->args[0];
    const RowRegister right = *step->args[1];
    float *out = step->result->floats;
    for (int i = 0; i < count; i += 4) {
        Quad a = get_quad(&left, i);
        Quad b = get_quad(&right, i);
        *(Quad *)(out + i) = op == EXPR_MUL   ? a * b
                             : op == EXPR_ADD ? a + b
                             : op == EXPR_SUB ? a - b
                             : op == EXPR_DIV ? a / b
                                              : a * b + get_quad(step->args[2], i);
    }
    return true;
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
    if (step->result->floats && run_float_operator(step, count))
        return;
    for (int i = 0; i < count; i++)
        set(step->result, i, apply_operator(step, i));
}

static void run_select(const RowInstruction *step, int count) {
    const RowRegister *condition = step->args[0];
    if (!condition->lane_mask || (step->mask && step->mask->all))
        copy(step->result, step->args[get_integer(condition, 0) ? 1 : 2], count);
    else
        for (int i = 0; i < count; i++)
            set(step->result, i, get(step->args[get_integer(condition, i) ? 1 : 2], i));
}

static void run_mask(const RowInstruction *step, int count) {
    int active = 0;
    for (int i = 0; i < count; i++) {
        bool taken = is_active(step->mask, i) && (get_integer(step->args[0], i) != 0) == step->number;
        step->result->scalars[i].i = taken;
        active += taken;
    }
    step->result->any = active > 0;
    step->result->all = active == count;
}

/* A long sum in float32 would lose far more than the vector sums of generated code do. */
static void run_float_sum(Machine *machine, const RowInstruction *step, int count) {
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
    if (total->floats && step->expr->combine == EXPR_ADD) {
        run_float_sum(machine, step, count);
        return;
    }
    for (int64_t term = 0; term < step->number; term++) {
        step->args[1]->scalars[0].i = term;
        run_block(machine, step->body);
        for (int i = 0; i < count; i++) {
            Scalar value = get(step->args[0], i);
            set(total, i, term == 0 ? value : scalar_apply(step->expr->combine, total->dtype, get(total, i), value));
        }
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
        int count = step->result && step->result->lane_mask ? machine->length : 1;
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

static void store_lanes(DType dtype, char *out, const RowRegister *source, int first, int count) {
    if (dtype == DTYPE_F32 && source->lane_mask)
        memcpy(out, source->floats + first, (size_t)count * sizeof(float));
    else
        for (int i = 0; i < count; i++)
            scalar_store(dtype, out, i, get(source, first + i));
}

static void seek_row(const RowProgram *program, int64_t row) {
    for (int i = program->loop_count - 1; i >= 0; i--) {
        program->loops[i].counter->scalars[0].i = row % program->loops[i].extent;
        row /= program->loops[i].extent;
    }
}

/* Returns the outermost loop whose counter changed. */
static int next_row(const RowProgram *program) {
    int loop = program->loop_count - 1;
    while (loop >= 0 && ++program->loops[loop].counter->scalars[0].i == program->loops[loop].extent)
        program->loops[loop--].counter->scalars[0].i = 0;
    return loop;
}

static const Failure *run_program(const RowProgram *program, DType dtype, int64_t begin, int64_t end, char *out) {
    Machine machine = {.length = 1};
    int64_t extent = program->row.extent;
    int64_t element_bytes = dtype_bytes(dtype, 1);
    bool whole_rows = program->row.block == program->prologue;
    if (whole_rows)
        run_row_block(&machine, program, 0, (int)extent);
    else
        run_block(&machine, program->prologue);

    seek_row(program, begin / extent);
    int64_t column = begin % extent;
    for (int changed = 0; begin < end && !machine.failure; changed = next_row(program), column = 0) {
        for (int i = changed; i < program->loop_count; i++)
            run_block(&machine, program->loops[i].block);
        while (column < extent && begin < end) {
            int count = (int)int_min(int_min(extent - column, end - begin), ROW_LENGTH);
            if (!whole_rows)
                run_row_block(&machine, program, column, count);
            store_lanes(dtype, out, program->result, whole_rows ? (int)column : 0, count);
            out += count * element_bytes;
            begin += count;
            column += count;
        }
    }
    return machine.failure;
}

const Failure *tabulate(const Tabulation *table, int64_t begin, int64_t end, void *out) {
    if (begin >= end)
        return NULL;
    Arena arena = {.exhausted = table->element->pool->arena->exhausted};
    RowProgram program = rows_compile(&arena, table);
    const Failure *failure = run_program(&program, table->dtype, begin, end, out);
    arena_free(&arena);
    return failure;
}
