/* Describes a graph's inputs and outputs as public ports. */
#include "driver/signature.h"

#include "driver/call.h"
#include "layers/requirement.h"

#include <stdlib.h>

static tenon_port make_port(Arena *arena, const char *name, const Value *value) {
    int rank = value->shape.rank < 0 ? -1 : value->shape.rank;
    ModelDim *dims = ARENA_ARRAY(arena, ModelDim, rank < 0 ? 0 : rank);
    for (int axis = 0; axis < rank; axis++) {
        Sym size = value->shape.dims[axis];
        dims[axis] = (ModelDim){sym_is_const(size) ? size->value : -1, -1, copy_string(arena, size_text(size))};
    }
    Shape shown = value->shape;
    shown.rank = rank;
    return (tenon_port){.name = copy_string(arena, name),
                        .type_text = (char *)type_text(arena, value->kind, value->dtype, &shown),
                        .kind = (tenon_kind)(TENON_KIND_TENSOR + value->kind),
                        .dtype = (tenon_dtype)value->dtype,
                        .rank = rank,
                        .dims = dims};
}

void signature_add_input(tenon_signature *signature, const char *name, const Value *type) {
    LIST_PUSH(&signature->arena, signature->inputs, make_port(&signature->arena, name, type));
}

void signature_add_inputs(tenon_signature *signature, const Graph *graph) {
    for (int i = 0; i < graph_input_count(graph); i++) {
        const Value *input = graph->body->parameters.at[i];
        signature_add_input(signature, input->name, input);
    }
}

void signature_add_outputs(tenon_signature *signature, const Graph *graph) {
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *output = graph->body->results.at[i];
        LIST_PUSH(&signature->arena, signature->outputs,
                  make_port(&signature->arena, graph->output_names.at[i], output));
    }
}

void signature_add_requirements(tenon_signature *signature, const Graph *graph) {
    for (const Node *node = graph->body->first; node; node = node->next) {
        const char *condition = requirement_condition(&signature->arena, node);
        if (condition)
            LIST_PUSH(&signature->arena, signature->requirements, condition);
    }
}

int tenon_signature_input_count(const tenon_signature *signature) {
    return signature->inputs.count;
}

int tenon_signature_output_count(const tenon_signature *signature) {
    return signature->outputs.count;
}

const tenon_port *tenon_signature_input(const tenon_signature *signature, int index) {
    return is_index(index, signature->inputs.count) ? &signature->inputs.at[index] : NULL;
}

const tenon_port *tenon_signature_output(const tenon_signature *signature, int index) {
    return is_index(index, signature->outputs.count) ? &signature->outputs.at[index] : NULL;
}

int tenon_signature_requirement_count(const tenon_signature *signature) {
    return signature->requirements.count;
}

const char *tenon_signature_requirement(const tenon_signature *signature, int index) {
    return is_index(index, signature->requirements.count) ? signature->requirements.at[index] : NULL;
}

void tenon_signature_free(tenon_signature *signature) {
    if (signature)
        arena_free(&signature->arena);
    free(signature);
}
