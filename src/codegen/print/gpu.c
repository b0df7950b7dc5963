/* What the printer writes differently for a GPU: a block's statements and a kernel's parameters. */
#include "codegen/print/gpu.h"

#include "base/integer.h"
#include "codegen/print/index.h"
#include "codegen/print/types.h"

#include <inttypes.h>

enum { SHARED_ALIGNMENT = 16 };

static void put_array(Printer *printer, const Statement *array) {
    const char *type = print_storage_type(array->buffer->dtype);
    if (array->buffer->space != SPACE_SHARED) {
        text_format(&printer->text, "TN_LOCAL(%s, %s, %" PRId64 ");", type,
                    printer_declare(printer, array->buffer, "local"), array->count);
        return;
    }
    int *used = &printer->printed.needs.shared_bytes;
    text_format(&printer->shared, "  TN_SHARED(%s, %s, %" PRId64 ", %d);\n", type,
                printer_declare(printer, array->buffer, "shared"), array->count, *used);
    *used += (int)int_round_up(dtype_bytes(array->buffer->dtype, array->count), SHARED_ALIGNMENT);
}

/* Ends a call whose last arguments are the statement's places. */
static void put_places(Printer *printer, const Statement *statement) {
    Expr places[] = {statement->target, statement->value, statement->other};
    for (int i = 0; i < COUNT_OF(places) && places[i]; i++) {
        text_put(&printer->text, i ? ", " : "");
        printer_put_address(printer, places[i]);
    }
    text_put(&printer->text, ");");
}

bool gpu_put_statement(Printer *printer, const Statement *statement) {
    Text *text = &printer->text;
    if (statement->kind == STATEMENT_STORE || statement->kind == STATEMENT_MOVE)
        map_put_pointer(&printer->written, statement->target->buffer, statement);
    switch (statement->kind) {
    case STATEMENT_LOCAL:
        put_array(printer, statement);
        return true;
    case STATEMENT_BARRIER:
        text_put(text, "tn_barrier();");
        return true;
    case STATEMENT_MOVE:
        text_format(text, "tn_move(%" PRId64 ", %" PRId64 ", ", statement->count,
                    dtype_bytes(statement->target->buffer->dtype, statement->count));
        break;
    case STATEMENT_ASYNC_MOVE:
        text_format(text, "tn_move_async(%" PRId64 ", ",
                    dtype_bytes(statement->target->buffer->dtype, statement->count));
        break;
    case STATEMENT_COMMIT:
        text_put(text, "tn_commit();");
        return true;
    case STATEMENT_WAIT:
        text_format(text, "tn_wait(%" PRId64 ");", statement->count);
        return true;
    case STATEMENT_MATRICES:
        text_put(text, "tn_load_matrices(");
        break;
    case STATEMENT_TRANSPOSED_MATRICES:
        text_put(text, "tn_load_transposed_matrices(");
        break;
    case STATEMENT_MMA:
        text_format(text, "tn_mma_%s(", dtype_name(statement->format));
        break;
    default:
        return false;
    }
    put_places(printer, statement);
    return true;
}

/* The parameters are the buffers and then the sizes. A kernel that can fail has two more: after the buffers, the word
 * that records a failure, and after the sizes, the offset of its failure numbers. */
void gpu_put_opening(Text *text, Printer *printer) {
    PrintedFunction *printed = &printer->printed;
    printed->needs.buffers = printed->buffers.count + (printed->failures.count > 0);
    printed->needs.sizes = printed->sizes.count + (printed->failures.count > 0);
    Text head = {.arena = printer->arena};
    text_put(text, "(");
    for (int i = 0; i < printed->buffers.count; i++) {
        const Buffer *buffer = printed->buffers.at[i];
        /* A buffer that is written is not `restrict`, or a compiler could move its accesses across a barrier. */
        const char *declaration = arena_format(
            printer->arena, map_get_pointer(&printer->written, buffer) ? "%s, %s, " : "const %s, %s, TN_RESTRICT",
            print_storage_type(buffer->dtype), (const char *)map_get_pointer(&printer->names, buffer));
        text_format(text, "%sTN_BUFFER(%s)", i ? ", " : "", declaration);
        text_format(&head, "  TN_OPEN(%s);\n", declaration);
    }
    if (printed->failures.count) {
        text_format(text, "%sTN_BUFFER(int32_t, failure, )", printed->buffers.count ? ", " : "");
        text_put(&head, "  TN_OPEN(int32_t, failure, );\n");
    }
    for (int i = 0; i < printed->sizes.count; i++) {
        const char *name = map_get_pointer(&printer->names, printed->sizes.at[i]);
        text_format(text, ", int64_t given_%s", name);
        text_format(&head, "  %s %s = given_%s;\n", printer_index_type(printer, printed->sizes.at[i]), name, name);
    }
    text_format(text, "%s) {\n%s%s", printed->failures.count ? ", int64_t failures_before" : "",
                text_string(&printer->shared), text_string(&head));
    text_format(text, "  int32_t task = TN_BLOCK, thread = TN_THREAD; /* of %d, with %d blocks resident */\n",
                printed->needs.threads, printed->needs.residents);
}
