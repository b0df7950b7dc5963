/* What a WebAssembly module cannot hold. */
#include "artifact/wasm/wasm.h"
#include "base/integer.h"
#include "codegen/plan/plan.h"

#include <inttypes.h>

/* Each leaves some room: for the runtime and the stacks, and for the code. JavaScript reads the file in one piece. */
#define MOST_MEMORY_BYTES INT64_C(4200000000)
#define MOST_WEIGHT_BYTES INT64_C(2100000000)

typedef struct Survey {
    const Node *largest, *with_strings;
    int64_t largest_bytes;
} Survey;

/* 0 if it is dynamic. Sums of these do not overflow. */
static int64_t static_bytes(const Value *value) {
    int64_t count = value->kind == KIND_TENSOR ? shape_static_count(&value->shape) : 0;
    return count > 0 ? dtype_bytes(value->dtype, int_min(count, INT64_C(1) << 40)) : 0;
}

/* Constants are charged to the layers that read them. */
static void survey_region(Survey *survey, const Region *region) {
    FOR_EACH_NODE (node, region) {
        int64_t bytes = 0;
        for (int i = 0; i < node->operand_count; i++)
            bytes += node->operands[i]->constant_depth ? static_bytes(node->operands[i]) : 0;
        for (int i = 0; i < node->result_count; i++) {
            bytes += node->results[i]->constant_depth ? 0 : static_bytes(node->results[i]);
            if (node->results[i]->dtype == DTYPE_STRING && !survey->with_strings)
                survey->with_strings = node;
        }
        if (!survey->largest || bytes > survey->largest_bytes) {
            survey->largest = node;
            survey->largest_bytes = bytes;
        }
        for (int i = 0; i < node->region_count; i++)
            survey_region(survey, node->regions[i]);
    }
}

static Status check_port(Diagnostic *diagnostic, const char *role, const char *name, const Value *value) {
    if (value->kind == KIND_TENSOR && value->dtype != DTYPE_STRING)
        return STATUS_OK;
    diagnose(diagnostic, "unsupported-target", "%s '%s' %s, and a model for WebAssembly takes and gives only numbers",
             role, name, value->kind == KIND_TENSOR ? "holds strings" : "is a sequence or an optional");
    return diagnose_help(diagnostic, "do that step in JavaScript, and export the model without it");
}

Status wasm_check_program(Context *context, const Program *program) {
    Diagnostic *diagnostic = &context->diagnostic;
    const Region *body = program->graph->body;
    int64_t bytes = program->weight_bytes + program->packed_bytes + program->plan->fixed_bytes;
    for (int i = 0; i < body->parameters.count; i++) {
        TRY(check_port(diagnostic, "input", body->parameters.at[i]->name, body->parameters.at[i]));
        bytes += static_bytes(body->parameters.at[i]);
    }
    for (int i = 0; i < body->results.count; i++) {
        TRY(check_port(diagnostic, "output", program->graph->output_names.at[i], body->results.at[i]));
        bytes += static_bytes(body->results.at[i]);
    }
    Survey survey = {0};
    survey_region(&survey, body);
    if (survey.with_strings) {
        diagnose(diagnostic, "unsupported-target", "layer '%s' makes strings, which a model for WebAssembly lacks",
                 survey.with_strings->location->layer);
        return diagnose_help(diagnostic, "do that step in JavaScript, and export the model without it");
    }
    bool has_room = bytes <= MOST_MEMORY_BYTES;
    if (has_room && program->weight_bytes <= MOST_WEIGHT_BYTES)
        return STATUS_OK;
    diagnose(diagnostic, "too-large", "the model needs %" PRId64 " MB %s; layer '%s' takes the most, %" PRId64 " MB",
             (has_room ? program->weight_bytes : bytes) / 1000000,
             has_room ? "of weights, and a WebAssembly file holds 2 GB" : "of memory, and WebAssembly has 4 GB",
             survey.largest ? survey.largest->location->layer : "", survey.largest_bytes / 1000000);
    return diagnose_help(diagnostic, "quantize it, or compile it for smaller inputs");
}
