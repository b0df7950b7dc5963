/* Writes the parts of an ONNX file in the Protocol Buffers wire format. Each function appends one field. */
#ifndef TENON_IMPORT_ONNX_ENCODE_H
#define TENON_IMPORT_ONNX_ENCODE_H

#include "base/text.h"
#include "import/protobuf.h"
#include "ir/dtype.h"

/* Field numbers. */
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };

void encode_int(Text *out, int field, int64_t value);
void encode_bytes(Text *out, int field, Span bytes);
void encode_string(Text *out, int field, const char *text);
void encode_message(Text *out, int field, const Text *message);

typedef struct EncodedTensor {
    const char *name;
    int64_t type;
    int rank;
    const int64_t *dims;
    Span data;
} EncodedTensor;

void encode_initializer(Text *graph, const EncodedTensor *tensor);
void encode_int_attribute(Text *node, const char *name, int64_t value);
void encode_opset(Text *model, const char *domain, int64_t version);

#endif
