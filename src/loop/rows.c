/* Compiles a Tabulation to the instructions of loop/rows.h. */
#include "loop/rows.h"

/* A side of an EXPR_IF; outside any, its blocks are the prologue. */
typedef struct Branch {
    const RowRegister *mask; /* the lanes that take it */
    RowBlock *block;         /* skipped if no lane does */
    RowBlock *host;          /* the nearest enclosing block that is not a branch */
} Branch;

typedef struct Compiler {
    Arena *arena;
    RowProgram program;
    Map registers; /* by Sym or Expr */
    int block_count;
    Sym column;    /* the row's variable, if it has one */
    Branch branch; /* the innermost */
} Compiler;

static RowRegister *compile_sym(Compiler *compiler, Sym sym);
static RowRegister *compile_expr(Compiler *compiler, Expr expr);

static RowBlock *open_block(Compiler *compiler) {
    RowBlock *block = ARENA_NEW(compiler->arena, RowBlock);
    block->order = compiler->block_count++;
    return block;
}

static RowBlock *inner(RowBlock *a, RowBlock *b) {
    return a->order > b->order ? a : b;
}

static RowRegister *new_register(Compiler *compiler, DType dtype, int lane_mask, RowBlock *block) {
    RowRegister *result = ARENA_NEW(compiler->arena, RowRegister);
    *result = (RowRegister){.dtype = dtype, .lane_mask = lane_mask, .block = block, .scope = block};
    if (dtype == DTYPE_F32)
        result->floats = ARENA_ARRAY(compiler->arena, float, lane_mask ? ROW_LENGTH : 4);
    else
        result->scalars = ARENA_ARRAY(compiler->arena, Scalar, lane_mask ? ROW_LENGTH : 1);
    return result;
}

static RowRegister *constant(Compiler *compiler, DType dtype, Scalar value) {
    RowRegister *result = new_register(compiler, dtype, 0, compiler->program.prologue);
    if (dtype == DTYPE_F32)
        result->floats[0] = (float)value.f;
    else
        result->scalars[0] = value;
    return result;
}

/* Appends an instruction to `block`, with a result that varies if `lane_mask` or an argument does. */
static RowRegister *emit_in(Compiler *compiler, RowBlock *block, DType dtype, int lane_mask,
                            RowInstruction instruction) {
    for (int i = 0; i < COUNT_OF(instruction.args) && instruction.args[i]; i++)
        lane_mask |= instruction.args[i]->lane_mask;
    instruction.result = new_register(compiler, dtype, lane_mask, block);
    instruction.result->scope = inner(block, compiler->branch.block);
    LIST_PUSH(compiler->arena, block->instructions, instruction);
    return instruction.result;
}

/* Appends an instruction that is safe anywhere, as far out as its arguments allow. */
static RowRegister *emit(Compiler *compiler, DType dtype, RowInstruction instruction) {
    RowBlock *block = compiler->program.prologue;
    RowBlock *scope = block;
    for (int i = 0; i < COUNT_OF(instruction.args) && instruction.args[i]; i++) {
        block = inner(block, instruction.args[i]->block);
        scope = inner(scope, instruction.args[i]->scope);
    }
    RowRegister *result = emit_in(compiler, block, dtype, 0, instruction);
    result->scope = scope;
    return result;
}

static RowRegister *emit_copy(Compiler *compiler, RowBlock *block, RowRegister *source) {
    return emit_in(compiler, block, source->dtype, 0, (RowInstruction){ROW_COPY, .args = {source}});
}

static void emit_run(Compiler *compiler, RowBlock *block, RowBlock *body, const RowRegister *mask) {
    body->closed = true;
    if (body->instructions.count > 0)
        emit_in(compiler, block, DTYPE_BOOL, 0, (RowInstruction){ROW_RUN, .mask = mask, .body = body});
}

static RowRegister *find(const Compiler *compiler, const void *key) {
    RowRegister *found = map_get_pointer(&compiler->registers, key);
    return found && !found->scope->closed ? found : NULL;
}

static RowRegister *remember(Compiler *compiler, const void *key, RowRegister *value) {
    map_put_pointer(&compiler->registers, key, value);
    return value;
}

/* Adds the terms from the outermost in, so that partial sums stay in outer blocks. A term that is the row's variable
 * is taken at the row's first column if `stride` is given, which then receives its coefficient. */
static RowRegister *compile_sum(Compiler *compiler, Sym sum, int64_t *stride) {
    RowInstruction *terms = ARENA_ARRAY(compiler->arena, RowInstruction, sum->term_count);
    for (int i = 0; i < sum->term_count; i++) {
        RowRegister *factor = compile_sym(compiler, sum->terms[i].factor);
        if (stride && sum->terms[i].factor == compiler->column) {
            *stride = sum->terms[i].coefficient;
            factor = compiler->program.row.counter;
        }
        int place = i;
        for (; place > 0 && terms[place - 1].args[0]->block->order > factor->block->order; place--)
            terms[place] = terms[place - 1];
        terms[place] = (RowInstruction){ROW_MULTIPLY_ADD, .args = {factor}, .number = sum->terms[i].coefficient};
    }
    RowRegister *total = constant(compiler, DTYPE_I64, (Scalar){.i = sum->value});
    for (int i = 0; i < sum->term_count; i++) {
        terms[i].args[1] = total;
        total = emit(compiler, DTYPE_I64, terms[i]);
    }
    return total;
}

static RowRegister *compile_sym(Compiler *compiler, Sym sym) {
    RowRegister *found = find(compiler, sym);
    if (found)
        return found;
    if (sym->kind == SYM_CONSTANT)
        return remember(compiler, sym, constant(compiler, DTYPE_I64, (Scalar){.i = sym->value}));
    if (sym->kind == SYM_SUM)
        return remember(compiler, sym, compile_sum(compiler, sym, NULL));
    RowInstruction atom = {ROW_ATOM, .sym = sym, .args = {compile_sym(compiler, sym->left)}};
    atom.args[1] = sym->right ? compile_sym(compiler, sym->right) : atom.args[0];
    return remember(compiler, sym, emit(compiler, DTYPE_I64, atom));
}

static RowRegister *compile_load(Compiler *compiler, Expr expr) {
    RowInstruction load = {ROW_LOAD, .expr = expr, .mask = compiler->branch.mask};
    if (expr->sym == compiler->column) {
        load.args[0] = compiler->program.row.counter;
        load.number = 1;
    } else if (expr->sym->kind == SYM_SUM) {
        load.args[0] = compile_sum(compiler, expr->sym, &load.number);
    } else {
        load.args[0] = compile_sym(compiler, expr->sym);
    }
    /* A masked load is safe anywhere, so it is hoisted out of its branch if it then runs less often. */
    RowBlock *block = load.mask ? inner(load.mask->block, load.args[0]->block) : load.args[0]->block;
    if (block->order >= compiler->branch.host->order)
        block = inner(block, compiler->branch.block);
    return emit_in(compiler, block, expr->dtype, load.number ? -1 : 0, load);
}

/* The block for an expression that has blocks of its own. */
static RowBlock *home_of(Compiler *compiler, Expr expr) {
    RowBlock *block = compiler->branch.block;
    for (int i = 0; i < expr->symbols.count; i++)
        block = inner(block, compile_sym(compiler, expr->symbols.at[i])->block);
    return block;
}

static RowRegister *compile_mask(Compiler *compiler, RowRegister *condition, bool wanted) {
    const RowRegister *outer = compiler->branch.mask;
    RowBlock *block = outer ? inner(outer->block, condition->block) : condition->block;
    RowInstruction mask = {ROW_MASK, .args = {condition}, .mask = outer, .number = wanted};
    return emit_in(compiler, block, DTYPE_BOOL, outer ? outer->lane_mask : 0, mask);
}

static RowRegister *compile_branch(Compiler *compiler, RowBlock *home, const RowRegister *mask, Expr expr) {
    Branch outer = compiler->branch;
    compiler->branch = (Branch){mask, open_block(compiler), home == outer.block ? outer.host : home};
    RowRegister *result = compile_expr(compiler, expr);
    emit_run(compiler, home, compiler->branch.block, mask);
    compiler->branch = outer;
    return result;
}

static RowRegister *compile_if(Compiler *compiler, Expr expr) {
    RowBlock *home = home_of(compiler, expr);
    RowRegister *condition = compile_sym(compiler, expr->sym);
    RowInstruction select = {ROW_SELECT, .args = {condition}, .mask = compile_mask(compiler, condition, true)};
    select.args[1] = compile_branch(compiler, home, select.mask, expr->args[0]);
    select.args[2] = compile_branch(compiler, home, compile_mask(compiler, condition, false), expr->args[1]);
    return emit_in(compiler, home, expr->dtype, 0, select);
}

static RowRegister *compile_let(Compiler *compiler, Expr expr) {
    RowBlock *home = home_of(compiler, expr);
    RowRegister *value = compile_expr(compiler, expr->args[0]);
    RowBlock *body = open_block(compiler);
    remember(compiler, expr->sym, emit_copy(compiler, body, value));
    RowRegister *result = compile_expr(compiler, expr->args[1]);
    emit_run(compiler, home, body, NULL);
    return emit_copy(compiler, home, result);
}

static Scalar identity(ExprOp combine, DType dtype) {
    if (combine == EXPR_MIN || combine == EXPR_MAX)
        return combine == EXPR_MIN ? dtype_highest(dtype) : dtype_lowest(dtype);
    int64_t number = combine == EXPR_AND ? -1 : combine == EXPR_MUL;
    return scalar_cast((Scalar){.i = number}, DTYPE_I64, dtype);
}

static RowRegister *compile_reduce(Compiler *compiler, Expr expr) {
    int64_t extent = expr->sym->extent->value;
    if (extent <= 0)
        return constant(compiler, expr->dtype, identity(expr->combine, expr->dtype));
    RowBlock *home = home_of(compiler, expr);
    RowBlock *body = open_block(compiler);
    RowInstruction reduce = {ROW_REDUCE, .expr = expr, .number = extent, .body = body};
    reduce.args[1] = remember(compiler, expr->sym, new_register(compiler, DTYPE_I64, 0, body));
    reduce.args[0] = compile_expr(compiler, expr->args[0]);
    body->closed = true;
    return emit_in(compiler, home, expr->dtype, 0, reduce);
}

static RowRegister *compile_check(Compiler *compiler, Expr expr) {
    RowRegister *condition = compile_expr(compiler, expr->args[0]);
    RowRegister *value = compile_expr(compiler, expr->args[1]);
    RowBlock *home = inner(compiler->branch.block, inner(condition->block, value->block));
    emit_in(compiler, home, DTYPE_BOOL, 0,
            (RowInstruction){ROW_CHECK, .args = {condition}, .mask = compiler->branch.mask, .expr = expr});
    return emit_copy(compiler, home, value);
}

static RowRegister *compile_new(Compiler *compiler, Expr expr) {
    switch (expr->op) {
    case EXPR_CONSTANT:
        return constant(compiler, expr->dtype, expr->value);
    case EXPR_INDEX:
        return compile_sym(compiler, expr->sym);
    case EXPR_LOAD:
        return compile_load(compiler, expr);
    case EXPR_IF:
        return compile_if(compiler, expr);
    case EXPR_LET:
        return compile_let(compiler, expr);
    case EXPR_REDUCE:
        return compile_reduce(compiler, expr);
    case EXPR_CHECK:
        return compile_check(compiler, expr);
    default:
        break;
    }
    RowInstruction instruction = {expr->op == EXPR_SELECT ? ROW_SELECT : ROW_OPERATOR, .expr = expr};
    for (int i = 0; i < COUNT_OF(instruction.args); i++)
        instruction.args[i] = i < expr->arg_count ? compile_expr(compiler, expr->args[i]) : instruction.args[0];
    return emit(compiler, expr->dtype, instruction);
}

static RowRegister *compile_expr(Compiler *compiler, Expr expr) {
    RowRegister *found = find(compiler, expr);
    return found ? found : remember(compiler, expr, compile_new(compiler, expr));
}

/* Adds to `symbols` those of each load in `expr` that varies along the row. */
static void find_row_loads(Compiler *compiler, Expr expr, Map *visited, SymSet *symbols) {
    if (map_get_pointer(visited, expr))
        return;
    map_put_pointer(visited, expr, expr);
    if (expr->op == EXPR_LOAD && sym_uses(expr->sym, compiler->column))
        *symbols = symset_union(compiler->arena, *symbols, expr->symbols);
    for (int i = 0; i < expr->arg_count; i++)
        find_row_loads(compiler, expr->args[i], visited, symbols);
}

static RowLoop new_loop(Compiler *compiler, const Shape *shape, int axis, RowBlock *block) {
    RowLoop loop = {shape->dims[axis]->value, 1, new_register(compiler, DTYPE_I64, 0, block), block};
    for (int later = axis + 1; later < shape->rank; later++)
        loop.stride *= shape->dims[later]->value;
    return loop;
}

/* Loading rows costs most, so loops that change no such load go innermost: a Winograd transform then reads each filter
 * once for all its points. */
static void add_loops(Compiler *compiler, const Tabulation *table, int row_axis) {
    RowProgram *program = &compiler->program;
    SymSet loaded = {.count = 0};
    find_row_loads(compiler, table->element, &(Map){.arena = compiler->arena}, &loaded);
    for (int wanted = 1; wanted >= 0; wanted--) {
        for (int axis = 0; axis < row_axis; axis++) {
            if (sym_is(table->shape.dims[axis], 1) || symset_has(loaded, table->index.at[axis]) != wanted)
                continue;
            RowLoop loop = new_loop(compiler, &table->shape, axis, open_block(compiler));
            remember(compiler, table->index.at[axis], loop.counter);
            program->loops[program->loop_count++] = loop;
        }
    }
    bool is_long = table->shape.dims[row_axis]->value > ROW_LENGTH;
    program->row = new_loop(compiler, &table->shape, row_axis, is_long ? open_block(compiler) : program->prologue);
}

RowProgram rows_compile(Arena *arena, const Tabulation *table) {
    Compiler compiler = {.arena = arena, .registers = {.arena = arena}};
    RowProgram *program = &compiler.program;
    program->prologue = compiler.branch.block = compiler.branch.host = open_block(&compiler);

    int row_axis = table->shape.rank - 1;
    while (row_axis >= 0 && sym_is(table->shape.dims[row_axis], 1))
        row_axis--;
    if (row_axis >= 0) {
        compiler.column = table->index.at[row_axis];
        add_loops(&compiler, table, row_axis);
    } else {
        program->row = (RowLoop){1, 1, new_register(&compiler, DTYPE_I64, 0, program->prologue), program->prologue};
    }
    program->columns = new_register(&compiler, DTYPE_I64, -1, program->row.block);
    if (compiler.column)
        remember(&compiler, compiler.column, program->columns);
    program->result = compile_expr(&compiler, table->element);
    return *program;
}
