/* Prints a function of the loop IR as C. The functions that it calls are in the prelude. */
#include "codegen/print/print.h"

#include "codegen/print/gpu.h"
#include "codegen/print/index.h"

#include <inttypes.h>
#include <math.h>

static const char *vector_suffix(Expr expr) {
    return expr->dtype == DTYPE_BOOL  ? "vbool"
           : expr->dtype == DTYPE_I32 ? "vi32"
           : expr->dtype == DTYPE_F64 ? "vf64"
                                      : "vf32";
}

static const char *value_type(Expr expr) {
    if (expr->lanes > 1)
        return arena_format(expr->pool->arena, "tn_%s", vector_suffix(expr));
    return expr->dtype == DTYPE_BOOL ? "bool" : print_storage_type(expr->dtype);
}

static void put(Printer *printer, const char *string) {
    text_put(&printer->text, string);
}

/* `function`(buffer, offset, bits, with the parenthesis left open. */
static void put_packed(Printer *printer, const char *function, Expr load) {
    text_format(&printer->text, "%s(", function);
    printer_put_buffer(printer, load->buffer);
    put(printer, ", ");
    printer_put_sym(printer, load->sym);
    text_format(&printer->text, ", %d", dtype_bits(load->buffer->dtype));
}

static void put_element(Printer *printer, Expr load) {
    if (dtype_is_packed(load->buffer->dtype)) {
        put_packed(printer, "tn_unpack", load);
        put(printer, ")");
        return;
    }
    printer_put_buffer(printer, load->buffer);
    put(printer, "[");
    printer_put_sym(printer, load->sym);
    put(printer, "]");
}

/* Expressions. */

static void put_expr(Printer *printer, Expr expr);

static void put_constant(Printer *printer, Expr expr) {
    Text *text = &printer->text;
    const char *single = expr->dtype == DTYPE_F32 ? "f" : "";
    double real = expr->value.f;
    if (!dtype_is_float(expr->dtype)) {
        if (expr->value.i > INT32_MIN && expr->value.i <= INT32_MAX)
            text_format(text, "(%s)%" PRId64, value_type(expr), expr->value.i);
        else
            text_format(text, "(%s)0x%" PRIx64 "u", value_type(expr), expr->value.u);
    } else if (printer->is_gpu && !*single) { /* the device may lack float64 */
        text_format(text, "tn_bitcast_f64_u64(0x%" PRIx64 "u)", expr->value.u);
    } else if (isnan(real)) {
        text_format(text, "__builtin_nan%s(\"\")", single);
    } else if (isinf(real)) {
        text_format(text, "%s__builtin_inf%s()", real < 0 ? "-" : "", single);
    } else {
        /* Written out by hand, since %a would use the locale's decimal point. */
        int exponent, digits = *single ? 24 : 53;
        double mantissa = ldexp(frexp(fabs(real), &exponent), digits);
        text_format(text, "%s0x%" PRIx64 "p%d%s", signbit(real) ? "-" : "", (uint64_t)mantissa, exponent - digits,
                    single);
    }
}

static void put_arguments(Printer *printer, Expr expr) {
    for (int i = 0; i < expr->arg_count; i++) {
        put(printer, i ? ", " : "(");
        put_expr(printer, expr->args[i]);
    }
    put(printer, ")");
}

/* tn_NAME_TYPE(arguments), for the type of `typed`. */
static void put_call(Printer *printer, const char *name, Expr typed, Expr expr) {
    text_format(&printer->text, "tn_%s_%s", name,
                typed->lanes > 1 ? vector_suffix(typed) : print_type_suffix(typed->dtype));
    put_arguments(printer, expr);
}

static void put_wrapped(Printer *printer, const char *before, Expr expr, const char *after) {
    put(printer, before);
    put_expr(printer, expr);
    put(printer, after);
}

static void put_vector_access(Printer *printer, const char *action, Expr place, Expr value) {
    bool is_counted = place->active || place->buffer->dtype != DTYPE_F32;
    text_format(&printer->text, "tn_%s_%sv%s(", action, is_counted ? "part_" : "",
                print_type_suffix(place->buffer->dtype));
    printer_put_address(printer, place);
    if (value)
        put_wrapped(printer, ", ", value, "");
    if (is_counted) {
        put(printer, ", ");
        printer_put_sym(printer, place->active ? place->active : sym_const(place->pool, place->lanes));
    }
    put(printer, ")");
}

static void put_load(Printer *printer, Expr load) {
    DType stored = load->buffer->dtype;
    if (load->lanes == 1) {
        bool widens = stored != load->dtype;
        if (widens)
            text_format(&printer->text, "tn_widen_%s(", print_type_suffix(stored));
        put(printer, stored == DTYPE_BOOL ? "(bool)" : "");
        put_element(printer, load);
        put(printer, widens ? ")" : "");
        return;
    }
    put_vector_access(printer, "load", load, NULL);
}

/* A function converts where C's cast may be undefined, and wherever a GPU may be emulating float64. */
static const char *open_conversion(const Printer *printer, Expr cast) {
    DType from = cast->args[0]->dtype, to = cast->dtype;
    bool may_emulate = printer->is_gpu && (from == DTYPE_F64) != (to == DTYPE_F64);
    if (!may_emulate && !(dtype_is_float(from) && dtype_is_integer(to)))
        return arena_format(printer->arena, "(%s)(", value_type(cast));
    from = dtype_is_float(from) || from == DTYPE_U64 ? from : DTYPE_I64;
    return arena_format(printer->arena, "tn_%s_from_%s(", print_type_suffix(to), print_type_suffix(from));
}

static void put_cast(Printer *printer, Expr cast) {
    Expr source = cast->args[0];
    const char *format = print_type_suffix(cast->format);
    if (cast->lanes > 1) {
        bool is_float = source->dtype != DTYPE_BOOL && source->dtype != DTYPE_I32 && source->dtype != DTYPE_F64;
        text_format(&printer->text, "tn_%s_v%s(%s%s(", cast->value.i ? "whole" : "cast", format,
                    is_float ? "" : "tn_vf32_from_", is_float ? "" : vector_suffix(source));
        put_wrapped(printer, "", source, "))");
        return;
    }
    if (cast->format != cast->dtype)
        text_format(&printer->text, "tn_widen_%s(tn_narrow_%s(", format, format);
    put_wrapped(printer, open_conversion(printer, cast), source, ")");
    put(printer, cast->format != cast->dtype ? "))" : "");
}

/* Whether a minimum or maximum has a bound that is not NaN. One instruction then propagates the other operand's NaN. */
static bool is_bounded(Expr expr) {
    Expr bound = expr->args[1];
    if (expr->op != EXPR_MIN && expr->op != EXPR_MAX)
        return false;
    return expr->value.i || (bound->op == EXPR_SPLAT && bound->args[0]->op == EXPR_CONSTANT &&
                             (!dtype_is_float(expr->dtype) || !isnan(bound->args[0]->value.f)));
}

static void put_operator(Printer *printer, Expr expr) {
    const char *name = expr_op_name(expr->op);
    printer->printed.needs_float64 |=
        expr->dtype == DTYPE_F64 && (expr->op == EXPR_POW || expr_op_is_transcendental(expr->op));
    put_call(printer, is_bounded(expr) ? arena_format(printer->arena, "%s_bound", name) : name, expr->args[0], expr);
}

static void put_select(Printer *printer, Expr select) {
    if (select->lanes > 1) {
        put_call(printer, "select", select, select);
        return;
    }
    put_wrapped(printer, "(", select->args[0], " ? ");
    put_wrapped(printer, "", select->args[1], " : ");
    put_wrapped(printer, "", select->args[2], ")");
}

static void put_lane(Printer *printer, Expr lane) {
    bool has_halves = lane->dtype == DTYPE_F64;
    put_wrapped(printer, has_halves ? "tn_lane_vf64(" : "", lane->args[0], has_halves ? ", " : "[");
    printer_put_sym(printer, lane->sym);
    put(printer, has_halves ? ")" : "]");
}

static void put_look_up(Printer *printer, Expr look_up) {
    text_format(&printer->text, "tn_look_up_v%s(", print_type_suffix(look_up->dtype));
    printer_put_buffer(printer, look_up->buffer);
    put_wrapped(printer, ", ", look_up->args[0], ")");
}

static void put_insert(Printer *printer, Expr insert) {
    Expr pixel = insert->args[1];
    put_wrapped(printer, "tn_insert_vi32(", insert->args[0], ", ");
    printer_put_address(printer, pixel);
    put(printer, ", ");
    printer_put_sym(printer, pixel->active ? pixel->active : sym_const(pixel->pool, pixel->lanes));
    put_wrapped(printer, ", ", insert->args[2], "");
    text_format(&printer->text, ", %d, %d)", (int)(insert->value.i & 255), (int)(insert->value.i >> 8));
}

static void put_expr(Printer *printer, Expr expr) {
    switch (expr->op) {
    case EXPR_CONSTANT:
        put_constant(printer, expr);
        break;
    case EXPR_INDEX:
        printer_put_sym(printer, expr->sym);
        break;
    case EXPR_VARIABLE:
        put(printer, map_get_pointer(&printer->names, expr));
        break;
    case EXPR_LOAD:
        put_load(printer, expr);
        break;
    case EXPR_CAST:
        put_cast(printer, expr);
        break;
    case EXPR_BITCAST:
        put_call(printer, arena_format(printer->arena, "bitcast_%s", print_type_suffix(expr->dtype)), expr->args[0],
                 expr);
        break;
    case EXPR_FMA:
        put_call(printer, "fma", expr, expr);
        break;
    case EXPR_PAIR:
        put_call(printer, "pair", expr, expr);
        break;
    case EXPR_PRIMITIVE:
        put(printer, expr->name);
        put_arguments(printer, expr);
        break;
    case EXPR_ADDRESS:
        printer_put_address(printer, expr);
        break;
    case EXPR_SATURATE:
        text_format(&printer->text, "tn_saturate_%s(", vector_suffix(expr));
        put_wrapped(printer, "", expr->args[0], arena_format(printer->arena, ", %d)", (int)expr->value.i));
        break;
    case EXPR_LOOK_UP:
        put_look_up(printer, expr);
        break;
    case EXPR_INSERT:
        put_insert(printer, expr);
        break;
    case EXPR_SWAP:
        put_wrapped(printer, "tn_swap_vf32(", expr->args[0], arena_format(printer->arena, ", %d)", (int)expr->value.i));
        break;
    case EXPR_SELECT:
        put_select(printer, expr);
        break;
    case EXPR_SPLAT:
        put_call(printer, "splat", expr, expr);
        break;
    case EXPR_FOLD:
        put_call(printer, arena_format(printer->arena, "fold_%s", expr_op_name(expr->combine)), expr->args[0], expr);
        break;
    case EXPR_LANE:
        put_lane(printer, expr);
        break;
    case EXPR_PREFIX:
        put(printer, "tn_prefix_vbool(");
        printer_put_sym(printer, expr->sym);
        put(printer, ")");
        break;
    default:
        put_operator(printer, expr);
    }
}

/* Statements. */

static void put_block(Printer *printer, const Statements *block);

static void start_line(Printer *printer) {
    text_format(&printer->text, "%*s", 2 * printer->indent, "");
}

static void put_braced(Printer *printer, const Statements *block) {
    put(printer, "{\n");
    printer->indent++;
    put_block(printer, block);
    printer->indent--;
    start_line(printer);
    put(printer, "}");
}

static void put_for(Printer *printer, const Statement *loop) {
    const char *name = printer_declare(printer, loop->symbol, loop->symbol->name);
    text_format(&printer->text, "%sfor (%s %s = 0; %s < ", loop->is_unrolled ? "TN_UNROLL " : "",
                printer_index_type(printer, sym_plus(loop->symbol, 1)), name, name);
    printer_put_sym(printer, loop->symbol->extent);
    text_format(&printer->text, "; %s++) ", name);
    put_braced(printer, &loop->body);
}

static void put_if(Printer *printer, const Statement *branch) {
    put_wrapped(printer, "if (", branch->value, ") ");
    put_braced(printer, &branch->body);
    if (branch->otherwise.first) {
        put(printer, " else ");
        put_braced(printer, &branch->otherwise);
    }
}

static void put_store(Printer *printer, Expr target, Expr value) {
    DType stored = target->buffer->dtype;
    if (dtype_is_packed(stored)) {
        put_packed(printer, "tn_pack", target);
        put_wrapped(printer, arena_format(printer->arena, ", tn_narrow_%s(", print_type_suffix(stored)), value, "));");
        return;
    }
    if (target->lanes == 1) {
        put_element(printer, target);
        if (stored == target->dtype)
            put_wrapped(printer, " = ", value, ";");
        else
            put_wrapped(printer, arena_format(printer->arena, " = tn_narrow_%s(", print_type_suffix(stored)), value,
                        ");");
        return;
    }
    put_vector_access(printer, dtype_is_bytes(stored) && value->dtype == DTYPE_I32 ? "store_low" : "store", target,
                      value);
    put(printer, ";");
}

static void put_statement(Printer *printer, const Statement *statement) {
    Text *text = &printer->text;
    Expr target = statement->target;
    if (printer->is_gpu && gpu_put_statement(printer, statement))
        return;
    switch (statement->kind) {
    case STATEMENT_FOR:
        put_for(printer, statement);
        break;
    case STATEMENT_IF:
        put_if(printer, statement);
        break;
    case STATEMENT_BREAK:
        put(printer, "break;");
        break;
    case STATEMENT_BIND:
        text_format(text, "%s %s", printer_index_type(printer, statement->symbol),
                    printer_declare(printer, statement->symbol, statement->symbol->name));
        put_wrapped(printer, " = ", statement->value, ";");
        break;
    case STATEMENT_DEFINE:
        text_format(text, "%s %s", value_type(target), printer_declare(printer, target, "v"));
        put_wrapped(printer, " = ", statement->value, ";");
        break;
    case STATEMENT_ASSIGN: /* true is -1 in a lane of a mask */
        put_wrapped(printer, "", target,
                    target->op == EXPR_LANE && target->dtype == DTYPE_BOOL ? " = -(bool)(" : " = (");
        put_wrapped(printer, "", statement->value, ");");
        break;
    case STATEMENT_STORE:
        put_store(printer, target, statement->value);
        break;
    case STATEMENT_COPY:
        put(printer, "__builtin_memmove(");
        printer_put_address(printer, target);
        put(printer, ", ");
        printer_put_address(printer, statement->value);
        put(printer, ", ");
        printer_put_sym(printer, sym_times(statement->symbol, dtype_bits(target->buffer->dtype) / 8));
        put(printer, ");");
        break;
    case STATEMENT_PREFETCH:
        put(printer, "tn_prefetch(");
        printer_put_address(printer, target);
        put(printer, ");");
        break;
    case STATEMENT_VIEW:
        text_format(text, "%s *%s = ", print_storage_type(statement->buffer->dtype),
                    printer_declare(printer, statement->buffer, "p"));
        put(printer, statement->buffer->dtype == target->buffer->dtype ? "(" : "(void *)(");
        printer_put_address(printer, target);
        put(printer, ");");
        break;
    case STATEMENT_LOCAL:
        text_format(text, "_Alignas(64) %s %s[%" PRId64 "];", print_storage_type(statement->buffer->dtype),
                    printer_declare(printer, statement->buffer, "local"), statement->count);
        break;
    case STATEMENT_TRANSPOSE:
        put(printer, "tn_transpose_vf32((tn_vf32 *)");
        printer_put_buffer(printer, statement->buffer);
        put(printer, ");");
        break;
    case STATEMENT_SPILL:
        put(printer, "tn_spill();");
        break;
    case STATEMENT_FAIL:
        LIST_PUSH(printer->arena, printer->printed.failures, statement->failure);
        text_format(text, "tn_fail(launch, %d);", printer->printed.failures.count);
        break;
    default: /* only a GPU has the others */
        break;
    }
}

/* The block that runs exactly once in place of `statement`, or NULL if that is not known. */
static const Statements *sure_block(const Statement *statement) {
    if (statement->kind == STATEMENT_IF && statement->value->op == EXPR_CONSTANT)
        return statement->value->value.i ? &statement->body : &statement->otherwise;
    return statement->kind == STATEMENT_FOR && sym_is(statement->symbol->extent, 1) ? &statement->body : NULL;
}

static void put_block(Printer *printer, const Statements *block) {
    for (const Statement *statement = block->first; statement; statement = statement->next) {
        if (sure_block(statement)) {
            put_block(printer, sure_block(statement));
            continue;
        }
        start_line(printer);
        put_statement(printer, statement);
        put(printer, "\n");
    }
}

static void put_opening(Text *text, const Printer *printer) {
    const PrintedFunction *printed = &printer->printed;
    text_put(text, " {\n");
    for (int i = 0; i < printed->buffers.count; i++) {
        const Buffer *buffer = printed->buffers.at[i];
        text_format(text, "  %s *%s = launch->buffers[%d];\n", print_storage_type(buffer->dtype),
                    (const char *)map_get_pointer(&printer->names, buffer), i);
    }
    for (int i = 0; i < printed->sizes.count; i++)
        text_format(text, "  %s %s = launch->sizes[%d];\n", printer_index_type(printer, printed->sizes.at[i]),
                    (const char *)map_get_pointer(&printer->names, printed->sizes.at[i]), i);
}

PrintedFunction print_function(Arena *arena, const Function *function) {
    Printer printer = {.arena = arena,
                       .indent = 1,
                       .is_gpu = function->thread,
                       .narrows = function->thread || function->has_32_bit_addresses};
    printer.text.arena = printer.shared.arena = printer.names.arena = printer.sizes.arena = printer.written.arena =
        arena;
    map_put_pointer(&printer.names, function->task,
                    function->has_32_bit_addresses && function->task->high < INT32_MAX ? "(int32_t)task" : "task");
    map_put_pointer(&printer.names, &function->scratch, "(float *)scratch");
    if (function->thread) {
        map_put_pointer(&printer.names, function->thread, "thread");
        printer.printed.needs =
            (KernelNeeds){.threads = (int)function->thread->extent->value, .residents = function->residents};
    }
    put(&printer, function->flushes_subnormals ? "  tn_flush_subnormals(true);\n" : "");
    put_block(&printer, &function->body);
    put(&printer, function->flushes_subnormals ? "  tn_flush_subnormals(false);\n" : "");

    Text text = {.arena = arena};
    if (printer.is_gpu)
        gpu_put_opening(&text, &printer);
    else
        put_opening(&text, &printer);
    text_format(&text, "%s}\n", text_string(&printer.text));
    printer.printed.text = text_string(&text);
    return printer.printed;
}
