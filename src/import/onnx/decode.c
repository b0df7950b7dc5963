/* Decodes an ONNX file. The enums hold the field numbers of onnx.proto; other fields are skipped. */
#include "import/detect/foreign.h"
#include "import/onnx/model.h"
#include "import/protobuf.h"
#include "platform/file.h"

#include <string.h>

static OnnxGraph *decode_graph(Arena *arena, ProtoReader reader);
static void decode_type(Arena *arena, ProtoReader reader, OnnxInput *input);

static void decode_integers(Arena *arena, ProtoReader *reader, OnnxInts *list) {
    for (uint64_t bits; proto_next_element(reader, PROTO_VARINT, &bits);)
        LIST_PUSH(arena, *list, (int64_t)bits);
}

static const char *decode_domain(Arena *arena, const ProtoReader *reader) {
    const char *domain = proto_string(reader, arena);
    return strcmp(domain, "ai.onnx") ? domain : "";
}

static void decode_external_entry(Arena *arena, ProtoReader reader, OnnxTensor *tensor) {
    enum { KEY = 1, VALUE = 2 };
    const char *key = "", *value = "";
    while (proto_next(&reader)) {
        if (reader.number == KEY)
            key = proto_string(&reader, arena);
        else if (reader.number == VALUE)
            value = proto_string(&reader, arena);
    }
    if (!strcmp(key, "location"))
        tensor->location = value;
    else if (!strcmp(key, "offset"))
        tensor->offset = value;
    else if (!strcmp(key, "length"))
        tensor->length = value;
}

static const OnnxTensor *decode_tensor(Arena *arena, ProtoReader reader) {
    enum { DIMS = 1, DATA_TYPE = 2, NAME = 8, RAW_DATA = 9, EXTERNAL_DATA = 13, DATA_LOCATION = 14 };
    OnnxTensor *tensor = ARENA_NEW(arena, OnnxTensor);
    *tensor = (OnnxTensor){.name = "", .message = reader.rest};
    while (proto_next(&reader)) {
        if (reader.number == DIMS)
            decode_integers(arena, &reader, &tensor->dims);
        else if (reader.number == DATA_TYPE)
            tensor->type = proto_int(&reader);
        else if (reader.number == NAME)
            tensor->name = proto_string(&reader, arena);
        else if (reader.number == RAW_DATA)
            tensor->raw = proto_bytes(&reader);
        else if (reader.number == EXTERNAL_DATA)
            decode_external_entry(arena, proto_message(&reader), tensor);
        else if (reader.number == DATA_LOCATION)
            tensor->external = proto_int(&reader) == 1;
    }
    return tensor;
}

static const OnnxTensor *decode_sparse_tensor(Arena *arena, ProtoReader reader) {
    enum { VALUES = 1, INDICES = 2, DIMS = 3 };
    OnnxTensor *tensor = ARENA_NEW(arena, OnnxTensor);
    while (proto_next(&reader)) {
        if (reader.number == VALUES)
            tensor->values = decode_tensor(arena, proto_message(&reader));
        else if (reader.number == INDICES)
            tensor->indices = decode_tensor(arena, proto_message(&reader));
        else if (reader.number == DIMS)
            decode_integers(arena, &reader, &tensor->dims);
    }
    tensor->sparse = true;
    tensor->name = tensor->values ? tensor->values->name : "";
    tensor->type = tensor->values ? tensor->values->type : 0;
    return tensor;
}

/* Returns the type of value that the field holds, or ONNX_UNTYPED if it holds none. */
static OnnxAttributeType decode_attribute_value(Arena *arena, ProtoReader *reader, OnnxAttribute *attribute) {
    enum { F = 2, I = 3, S = 4, T = 5, G = 6, FLOATS = 7, INTS = 8, STRINGS = 9, TP = 14, SPARSE_TENSOR = 22 };
    switch (reader->number) {
    case F:
        attribute->number = proto_float(reader);
        return ONNX_FLOAT;
    case I:
        attribute->integer = proto_int(reader);
        return ONNX_INT;
    case S:
        attribute->string = proto_string(reader, arena);
        return ONNX_STRING;
    case T:
        attribute->tensor = decode_tensor(arena, proto_message(reader));
        return ONNX_TENSOR;
    case SPARSE_TENSOR:
        attribute->tensor = decode_sparse_tensor(arena, proto_message(reader));
        return ONNX_TENSOR;
    case G:
        attribute->graph = decode_graph(arena, proto_message(reader));
        return ONNX_GRAPH;
    case TP: {
        OnnxInput declared = {.name = "", .unsupported = "untyped"};
        decode_type(arena, proto_message(reader), &declared);
        attribute->declared = arena_copy(arena, &declared, sizeof declared);
        return ONNX_TYPE;
    }
    case FLOATS:
        for (uint64_t bits; proto_next_element(reader, PROTO_FIXED32, &bits);)
            LIST_PUSH(arena, attribute->numbers, proto_float_of(bits));
        return ONNX_FLOATS;
    case INTS:
        decode_integers(arena, reader, &attribute->integers);
        return ONNX_INTS;
    case STRINGS:
        LIST_PUSH(arena, attribute->strings, proto_string(reader, arena));
        return ONNX_STRINGS;
    default:
        return ONNX_UNTYPED;
    }
}

static OnnxAttribute decode_attribute(Arena *arena, ProtoReader reader) {
    enum { NAME = 1, TYPE = 20, REF_ATTR_NAME = 21, SPARSE_TENSOR_TYPE = 11 };
    OnnxAttribute attribute = {.name = "", .string = ""};
    int64_t stated = ONNX_UNTYPED;
    while (proto_next(&reader)) {
        OnnxAttributeType found = decode_attribute_value(arena, &reader, &attribute);
        if (found)
            attribute.type = found;
        else if (reader.number == NAME)
            attribute.name = proto_string(&reader, arena);
        else if (reader.number == TYPE)
            stated = proto_int(&reader);
        else if (reader.number == REF_ATTR_NAME && proto_bytes(&reader).size)
            attribute.reference = proto_string(&reader, arena);
    }
    if (stated && stated != SPARSE_TENSOR_TYPE)
        attribute.type =
            (stated > 0 && stated < ONNX_OTHER) || stated == ONNX_TYPE ? (OnnxAttributeType)stated : ONNX_OTHER;
    return attribute;
}

static OnnxNode decode_node(Arena *arena, ProtoReader reader) {
    enum { INPUT = 1, OUTPUT = 2, NAME = 3, OP_TYPE = 4, ATTRIBUTE = 5, DOMAIN = 7, OVERLOAD = 8 };
    OnnxNode node = {.name = "", .op = "", .domain = "", .message = reader.rest};
    while (proto_next(&reader)) {
        if (reader.number == INPUT)
            LIST_PUSH(arena, node.inputs, proto_string(&reader, arena));
        else if (reader.number == OUTPUT)
            LIST_PUSH(arena, node.outputs, proto_string(&reader, arena));
        else if (reader.number == NAME)
            node.name = proto_string(&reader, arena);
        else if (reader.number == OP_TYPE)
            node.op = proto_string(&reader, arena);
        else if (reader.number == ATTRIBUTE)
            LIST_PUSH(arena, node.attributes, decode_attribute(arena, proto_message(&reader)));
        else if (reader.number == DOMAIN)
            node.domain = decode_domain(arena, &reader);
        else if (reader.number == OVERLOAD)
            node.overload = proto_string(&reader, arena);
    }
    return node;
}

/* Exporters write these names for "unknown", so two axes with the same one need not have equal sizes. */
static bool is_placeholder(const char *name) {
    static const char *const placeholders[] = {"", "?", "*", "-1", "None", "none", "null", "unk", "unknown"};
    for (int i = 0; i < COUNT_OF(placeholders); i++)
        if (!strcmp(name, placeholders[i]))
            return true;
    return false;
}

static GivenDim decode_dim(Arena *arena, ProtoReader reader) {
    enum { DIM_VALUE = 1, DIM_PARAM = 2 };
    GivenDim dim = {.size = -1};
    while (proto_next(&reader)) {
        if (reader.number == DIM_VALUE)
            dim = (GivenDim){.size = proto_int(&reader) < 0 ? -1 : proto_int(&reader)};
        else if (reader.number == DIM_PARAM)
            dim = (GivenDim){proto_string(&reader, arena), -1};
    }
    if (dim.name && is_placeholder(dim.name))
        dim.name = NULL;
    return dim;
}

static void decode_tensor_type(Arena *arena, ProtoReader reader, OnnxInput *input) {
    enum { ELEM_TYPE = 1, SHAPE = 2, DIM = 1 };
    input->unsupported = NULL;
    while (proto_next(&reader)) {
        if (reader.number == ELEM_TYPE)
            input->type = proto_int(&reader);
        if (reader.number != SHAPE)
            continue;
        input->has_shape = true;
        for (ProtoReader shape = proto_message(&reader); proto_next(&shape);)
            if (shape.number == DIM)
                LIST_PUSH(arena, input->dims, decode_dim(arena, proto_message(&shape)));
    }
}

/* An optional may hold a sequence, but nothing else nests. */
static void decode_container_type(Arena *arena, ProtoReader reader, Kind kind, OnnxInput *input) {
    enum { ELEM_TYPE = 1 };
    if (input->kind & (kind | KIND_SEQUENCE)) {
        input->unsupported = "a nest of sequences or optionals";
        return;
    }
    input->kind |= kind;
    while (proto_next(&reader))
        if (reader.number == ELEM_TYPE)
            decode_type(arena, proto_message(&reader), input);
}

static void decode_type(Arena *arena, ProtoReader reader, OnnxInput *input) {
    enum { TENSOR = 1, SEQUENCE = 4, MAP = 5, SPARSE_TENSOR = 8, OPTIONAL = 9 };
    while (proto_next(&reader)) {
        if (reader.number == TENSOR)
            decode_tensor_type(arena, proto_message(&reader), input);
        else if (reader.number == SEQUENCE || reader.number == OPTIONAL)
            decode_container_type(arena, proto_message(&reader),
                                  reader.number == SEQUENCE ? KIND_SEQUENCE : KIND_OPTIONAL, input);
        else if (reader.number == MAP || reader.number == SPARSE_TENSOR)
            input->unsupported = reader.number == MAP ? "a map" : "a sparse tensor";
    }
}

static OnnxInput decode_value_info(Arena *arena, ProtoReader reader) {
    enum { NAME = 1, TYPE = 2 };
    OnnxInput input = {.name = "", .unsupported = "untyped"};
    while (proto_next(&reader)) {
        if (reader.number == NAME)
            input.name = proto_string(&reader, arena);
        else if (reader.number == TYPE)
            decode_type(arena, proto_message(&reader), &input);
    }
    return input;
}

static OnnxGraph *decode_graph(Arena *arena, ProtoReader reader) {
    enum { NODE = 1, INITIALIZER = 5, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 };
    OnnxGraph *graph = ARENA_NEW(arena, OnnxGraph);
    while (proto_next(&reader)) {
        if (reader.number == NODE)
            LIST_PUSH(arena, graph->nodes, decode_node(arena, proto_message(&reader)));
        else if (reader.number == INITIALIZER)
            LIST_PUSH(arena, graph->initializers, decode_tensor(arena, proto_message(&reader)));
        else if (reader.number == SPARSE_INITIALIZER)
            LIST_PUSH(arena, graph->initializers, decode_sparse_tensor(arena, proto_message(&reader)));
        else if (reader.number == INPUT)
            LIST_PUSH(arena, graph->inputs, decode_value_info(arena, proto_message(&reader)));
        else if (reader.number == OUTPUT)
            LIST_PUSH(arena, graph->outputs, decode_value_info(arena, proto_message(&reader)).name);
    }
    return graph;
}

static OnnxOpset decode_opset(Arena *arena, ProtoReader reader) {
    enum { DOMAIN = 1, VERSION = 2 };
    OnnxOpset opset = {.domain = ""};
    while (proto_next(&reader)) {
        if (reader.number == DOMAIN)
            opset.domain = decode_domain(arena, &reader);
        else if (reader.number == VERSION)
            opset.version = proto_int(&reader);
    }
    return opset;
}

static OnnxFunction decode_function(Arena *arena, ProtoReader reader) {
    enum {
        NAME = 1,
        INPUT = 4,
        OUTPUT = 5,
        ATTRIBUTE = 6,
        NODE = 7,
        OPSET = 9,
        DOMAIN = 10,
        DEFAULT = 11,
        OVERLOAD = 13
    };
    OnnxFunction function = {.header = {.name = "", .op = "", .domain = ""}};
    OnnxNode *header = &function.header;
    while (proto_next(&reader)) {
        if (reader.number == NAME)
            header->op = proto_string(&reader, arena);
        else if (reader.number == INPUT)
            LIST_PUSH(arena, header->inputs, proto_string(&reader, arena));
        else if (reader.number == OUTPUT)
            LIST_PUSH(arena, header->outputs, proto_string(&reader, arena));
        else if (reader.number == ATTRIBUTE)
            LIST_PUSH(arena, function.attributes, proto_string(&reader, arena));
        else if (reader.number == NODE)
            LIST_PUSH(arena, function.body.nodes, decode_node(arena, proto_message(&reader)));
        else if (reader.number == OPSET)
            LIST_PUSH(arena, function.opsets, decode_opset(arena, proto_message(&reader)));
        else if (reader.number == DOMAIN)
            header->domain = decode_domain(arena, &reader);
        else if (reader.number == DEFAULT)
            LIST_PUSH(arena, header->attributes, decode_attribute(arena, proto_message(&reader)));
        else if (reader.number == OVERLOAD)
            header->overload = proto_string(&reader, arena);
    }
    return function;
}

static Status explain(Context *context, Span file, const char *name, const OnnxModel *model, ProtoProblem problem) {
    Diagnostic *diagnostic = &context->diagnostic;
    if (!file.size)
        return diagnose(diagnostic, "truncated-file", "'%s' is empty", name);
    /* The name of a model in memory is not a path. */
    const char *path = file_has_kind(name, FILE_KIND_REGULAR) ? name : NULL;
    const ForeignFormat *format = foreign_format(context->arena, file, path);
    if (format) {
        diagnose(diagnostic, "foreign-file", "'%s' is not an ONNX model: it is %s", name, format->name);
        return diagnose_help(diagnostic, "%s", foreign_help(context->arena, format, path));
    }
    if (problem == PROTO_TOO_DEEP)
        return diagnose(diagnostic, "invalid-model", "the graphs in '%s' are nested too deeply: the limit is %d levels",
                        name, MAX_GRAPH_NESTING);
    if (model->ir_version <= 0 || model->ir_version > 100) {
        diagnose(diagnostic, "foreign-file", "'%s' is not an ONNX model", name);
        return diagnose_help(diagnostic, "Tenon reads ONNX, PyTorch's .pt2 archives and MXNet's -symbol.json files");
    }
    if (problem == PROTO_MALFORMED)
        return diagnose(diagnostic, "invalid-model", "'%s' is damaged, or is not an ONNX model", name);
    diagnose(diagnostic, "truncated-file", "'%s' is truncated: it ends after %zu bytes, before the model does", name,
             file.size);
    return diagnose_help(diagnostic, "download or export it again");
}

Status onnx_decode(Context *context, Span file, const char *name, OnnxModel *model) {
    enum { IR_VERSION = 1, GRAPH = 7, OPSET_IMPORT = 8, FUNCTIONS = 25, FIRST_IR_WITH_OPSETS = 3 };
    Arena *arena = context->arena;
    ProtoProblem problem = PROTO_SOUND;
    *model = (OnnxModel){0};
    for (ProtoReader reader = {.rest = file, .problem = &problem}; proto_next(&reader);) {
        if (reader.number == IR_VERSION)
            model->ir_version = proto_int(&reader);
        else if (reader.number == GRAPH)
            model->graph = decode_graph(arena, proto_message(&reader));
        else if (reader.number == OPSET_IMPORT)
            LIST_PUSH(arena, model->opsets, decode_opset(arena, proto_message(&reader)));
        else if (reader.number == FUNCTIONS)
            LIST_PUSH(arena, model->functions, decode_function(arena, proto_message(&reader)));
    }
    if (problem || !model->graph)
        return explain(context, file, name, model, problem);
    if (model->opsets.count)
        return STATUS_OK;
    if (model->ir_version >= FIRST_IR_WITH_OPSETS)
        return diagnose(&context->diagnostic, "invalid-model",
                        "'%s' does not say which opset it uses; it may be truncated", name);
    LIST_PUSH(arena, model->opsets, (OnnxOpset){"", 1});
    return STATUS_OK;
}

const OnnxTensor *onnx_decode_tensor(Arena *arena, Span file) {
    ProtoProblem problem = PROTO_SOUND;
    const OnnxTensor *tensor = decode_tensor(arena, (ProtoReader){.rest = file, .problem = &problem});
    return problem ? NULL : tensor;
}

const char *onnx_node_label(const OnnxNode *node) {
    return node->name[0] || !node->outputs.count ? node->name : node->outputs.at[0];
}
