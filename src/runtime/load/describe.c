/* The public accessors of a loaded model: its ports, its steps and their element types. */
#include "runtime/model.h"

#include <string.h>

typedef struct DTypeFacts {
    const char *name;
    int bits;
} DTypeFacts;

static DTypeFacts dtype_facts(tenon_dtype dtype) {
    static const DTypeFacts table[] = {
        [TENON_FLOAT32] = {"float32", 32},
        [TENON_UINT8] = {"uint8", 8},
        [TENON_INT8] = {"int8", 8},
        [TENON_UINT16] = {"uint16", 16},
        [TENON_INT16] = {"int16", 16},
        [TENON_INT32] = {"int32", 32},
        [TENON_INT64] = {"int64", 64},
        [TENON_STRING] = {"string", 64},
        [TENON_BOOL] = {"bool", 8},
        [TENON_FLOAT16] = {"float16", 16},
        [TENON_FLOAT64] = {"float64", 64},
        [TENON_UINT32] = {"uint32", 32},
        [TENON_UINT64] = {"uint64", 64},
        [TENON_BFLOAT16] = {"bfloat16", 16},
        [TENON_FLOAT8E4M3FN] = {"float8e4m3fn", 8},
        [TENON_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8},
        [TENON_FLOAT8E5M2] = {"float8e5m2", 8},
        [TENON_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8},
        [TENON_UINT4] = {"uint4", 4},
        [TENON_INT4] = {"int4", 4},
        [TENON_FLOAT4E2M1] = {"float4e2m1", 4},
        [TENON_FLOAT8E8M0] = {"float8e8m0", 8},
        [TENON_UINT2] = {"uint2", 2},
        [TENON_INT2] = {"int2", 2},
    };
    return table[(size_t)dtype < sizeof table / sizeof table[0] ? dtype : TENON_UNDEFINED];
}

const char *tenon_dtype_name(tenon_dtype dtype) {
    return dtype_facts(dtype).name;
}

int tenon_dtype_bits(tenon_dtype dtype) {
    return dtype_facts(dtype).bits;
}

const char *tenon_version(void) {
    return TENON_VERSION;
}

const char *tenon_model_target(const tenon_model *model) {
    return model->variant->name;
}

const char *tenon_model_metadata(const tenon_model *model, const char *key) {
    for (int i = 0; key && i < model->manifest.metadata_count; i++)
        if (!strcmp(model->manifest.metadata[i].key, key))
            return model->manifest.metadata[i].value;
    return NULL;
}

int64_t tenon_model_weight_bytes(const tenon_model *model) {
    uint64_t bytes = model->manifest.weight_bytes + model->variant->packed_bytes;
    for (int i = 0; i < model->manifest.extent_count; i++)
        bytes -= model->manifest.extents[i].is_source ? model->manifest.extents[i].bytes : 0;
    return (int64_t)bytes;
}

int tenon_model_input_count(const tenon_model *model) {
    return model->manifest.input_count - model->manifest.state_count;
}

int tenon_model_output_count(const tenon_model *model) {
    return model->manifest.output_count - model->manifest.state_count;
}

int tenon_model_state_count(const tenon_model *model) {
    return model->manifest.state_count;
}

const tenon_port *tenon_model_input(const tenon_model *model, int index) {
    return is_index(index, model->manifest.input_count) ? &model->manifest.inputs[index] : NULL;
}

const tenon_port *tenon_model_output(const tenon_model *model, int index) {
    return is_index(index, tenon_model_output_count(model)) ? &model->manifest.outputs[index] : NULL;
}

static int find_port(const tenon_port *ports, int count, const char *name) {
    for (int i = 0; name && i < count; i++)
        if (!strcmp(ports[i].name, name))
            return i;
    return -1;
}

int tenon_model_find_input(const tenon_model *model, const char *name) {
    return find_port(model->manifest.inputs, model->manifest.input_count, name);
}

int tenon_model_find_output(const tenon_model *model, const char *name) {
    return find_port(model->manifest.outputs, tenon_model_output_count(model), name);
}

const char *tenon_port_name(const tenon_port *port) {
    return port->name;
}

tenon_kind tenon_port_kind(const tenon_port *port) {
    return port->kind;
}

tenon_dtype tenon_port_dtype(const tenon_port *port) {
    return port->dtype;
}

int tenon_port_rank(const tenon_port *port) {
    return port->rank;
}

int64_t tenon_port_dim(const tenon_port *port, int axis) {
    return is_index(axis, port->rank) ? port->dims[axis].size : -1;
}

const char *tenon_port_dim_symbol(const tenon_port *port, int axis) {
    return is_index(axis, port->rank) && port->dims[axis].size < 0 ? port->dims[axis].text : NULL;
}

const char *tenon_port_type_text(const tenon_port *port) {
    return port->type_text;
}

int tenon_model_step_count(const tenon_model *model) {
    return model->manifest.step_count;
}

const tenon_step *tenon_model_step(const tenon_model *model, int index) {
    return is_index(index, model->manifest.step_count) ? &model->manifest.steps[index] : NULL;
}

const char *tenon_step_layers(const tenon_step *step) {
    return step->layers;
}

const char *tenon_step_algorithm(const tenon_step *step) {
    return step->algorithm;
}

int64_t tenon_step_flops(const tenon_step *step) {
    return step->flops;
}

int64_t tenon_step_bytes(const tenon_step *step) {
    return step->bytes;
}
