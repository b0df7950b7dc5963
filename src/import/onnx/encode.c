/* Writes the parts of an ONNX file. */
#include "import/onnx/encode.h"

#include "import/onnx/model.h"

#include <string.h>

enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_RAW = 9 };
enum { ATTRIBUTE_FIELD_NAME = 1, ATTRIBUTE_FIELD_INT = 3, ATTRIBUTE_FIELD_TYPE = 20 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };

static void put_varint(Text *out, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        text_append(out, (const char *)&byte, 1);
        value >>= 7;
    } while (value);
}

void encode_int(Text *out, int field, int64_t value) {
    put_varint(out, (uint64_t)field << 3 | PROTO_VARINT);
    put_varint(out, (uint64_t)value);
}

static void put_length(Text *out, int field, size_t length) {
    put_varint(out, (uint64_t)field << 3 | PROTO_BYTES);
    put_varint(out, length);
}

void encode_bytes(Text *out, int field, Span bytes) {
    put_length(out, field, bytes.size);
    text_append(out, (const char *)bytes.data, bytes.size);
}

void encode_string(Text *out, int field, const char *text) {
    encode_bytes(out, field, (Span){(const uint8_t *)text, strlen(text)});
}

void encode_message(Text *out, int field, const Text *message) {
    encode_bytes(out, field, (Span){(const uint8_t *)message->data, message->length});
}

/* The elements go straight into the graph, since they may be large. */
void encode_initializer(Text *graph, const EncodedTensor *tensor) {
    Text head = {.arena = graph->arena};
    for (int axis = 0; axis < tensor->rank; axis++)
        encode_int(&head, TENSOR_DIMS, tensor->dims[axis]);
    encode_int(&head, TENSOR_TYPE, tensor->type);
    encode_string(&head, TENSOR_NAME, tensor->name);
    put_length(&head, TENSOR_RAW, tensor->data.size);
    put_length(graph, GRAPH_INITIALIZER, head.length + tensor->data.size);
    text_append(graph, head.data, head.length);
    text_append(graph, (const char *)tensor->data.data, tensor->data.size);
}

void encode_int_attribute(Text *node, const char *name, int64_t value) {
    Text attribute = {.arena = node->arena};
    encode_string(&attribute, ATTRIBUTE_FIELD_NAME, name);
    encode_int(&attribute, ATTRIBUTE_FIELD_INT, value);
    encode_int(&attribute, ATTRIBUTE_FIELD_TYPE, ONNX_INT);
    encode_message(node, NODE_ATTRIBUTE, &attribute);
}

void encode_opset(Text *model, const char *domain, int64_t version) {
    Text opset = {.arena = model->arena};
    encode_string(&opset, OPSET_DOMAIN, domain);
    encode_int(&opset, OPSET_VERSION, version);
    encode_message(model, MODEL_OPSET, &opset);
}
