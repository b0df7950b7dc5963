/* Runs an entry point's work under a guard against running out of memory. */
#include "driver/call.h"

#include "ops/ops.h"
#include "platform/cpu.h"

#include <stdio.h>
#include <string.h>

static const ErrorParts *error_parts(Arena *arena, const Diagnostic *why) {
    ErrorParts parts = {.code = why->code,
                        .layer = why->layer,
                        .op = why->op,
                        .message = why->message,
                        .help = why->help,
                        .next = why->next ? error_parts(arena, why->next) : NULL};
    if (why->trace)
        parts.trace = *why->trace;
    return arena_copy(arena, &parts, sizeof parts);
}

/* The arenas are the caller's, since locals of the function that calls setjmp are unreliable after the jump. */
static tenon_status run_work(Work work, void *data, Arena *scratch, Arena *kept, tenon_error **error) {
    jmp_buf exhausted;
    if (setjmp(exhausted))
        return error_out_of_memory(error);
    scratch->exhausted = kept->exhausted = &exhausted;
    Context *context = context_create(scratch, &op_table);
    if (work(context, data) == STATUS_OK)
        return TENON_OK;
    return error_raise(error, error_parts(scratch, &context->diagnostic));
}

tenon_status call_guarded(Work work, void *data, Arena *kept, tenon_error **error) {
    Arena scratch = {0};
    if (!kept)
        kept = &scratch;
    /* Constants are folded as kernels would compute them, even if the caller flushes subnormals. */
    uint64_t mode = cpu_enter_kernel_mode();
    tenon_status status = run_work(work, data, &scratch, kept, error);
    cpu_restore_mode(mode);
    kept->exhausted = NULL;
    arena_free(&scratch);
    return status;
}

static void release_arena(void *arena) {
    arena_free(arena);
}

Context *attempt_begin(Context *context) {
    Arena *arena = ARENA_NEW(context->arena, Arena);
    arena->exhausted = context->arena->exhausted;
    arena_defer(context->arena, release_arena, arena);
    return context_create(arena, context->ops);
}

void attempt_end(Context *attempt) {
    arena_free(attempt->arena);
}

Status diagnose_error(Context *context, tenon_error *error) {
    Diagnostic *why = &context->diagnostic;
    diagnose(why, tenon_error_code(error), "%s", tenon_error_message(error));
    diagnose_help(why, "%s", tenon_error_help(error));
    snprintf(why->layer, sizeof why->layer, "%s", tenon_error_layer(error));
    snprintf(why->op, sizeof why->op, "%s", tenon_error_op(error));
    tenon_error_free(error);
    return STATUS_FAILED;
}

Status hand_over_text(Context *context, const Text *text, char **copy) {
    *copy = strdup(text_string(text));
    if (!*copy)
        return diagnose(&context->diagnostic, "out-of-memory", "there is not enough memory for the text");
    return STATUS_OK;
}

const char *copy_string(Arena *arena, const char *text) {
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}
