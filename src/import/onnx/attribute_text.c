/* A node's attributes and module, as text for the outline. The node may be invalid: its import may have failed. */
#include "import/onnx/attribute_text.h"

#include "import/onnx/model.h"
#include "import/protobuf.h"

#include <inttypes.h>
#include <string.h>

static const char *float_text(Arena *arena, const void *list, int index) {
    return outline_float_text(arena, ((const float *)list)[index], DTYPE_F32);
}

static const char *int_text(Arena *arena, const void *list, int index) {
    return arena_format(arena, "%" PRId64, ((const int64_t *)list)[index]);
}

static const char *string_text(Arena *arena, const void *list, int index) {
    return arena_format(arena, "\"%s\"", ((const char *const *)list)[index]);
}

static const char *tensor_text(Arena *arena, const OnnxTensor *tensor) {
    return arena_format(arena, "a %s tensor of shape %s",
                        dtype_is_valid(tensor->type) ? dtype_name((DType)tensor->type)
                        : tensor->sparse             ? "sparse"
                                                     : "non-standard",
                        outline_list_text(arena, tensor->dims.at, tensor->dims.count, int_text));
}

static const char *attribute_text(Arena *arena, const OnnxAttribute *attribute) {
    switch (attribute->type) {
    case ONNX_FLOAT:
        return float_text(arena, &attribute->number, 0);
    case ONNX_INT:
        return int_text(arena, &attribute->integer, 0);
    case ONNX_STRING:
        return string_text(arena, &attribute->string, 0);
    case ONNX_FLOATS:
        return outline_list_text(arena, attribute->numbers.at, attribute->numbers.count, float_text);
    case ONNX_INTS:
        return outline_list_text(arena, attribute->integers.at, attribute->integers.count, int_text);
    case ONNX_STRINGS:
        return outline_list_text(arena, attribute->strings.at, attribute->strings.count, string_text);
    case ONNX_TENSOR:
        return attribute->tensor ? tensor_text(arena, attribute->tensor) : "a tensor";
    case ONNX_GRAPH: {
        int count = attribute->graph ? attribute->graph->nodes.count : 0;
        return arena_format(arena, "a graph of %d node%s", count, count == 1 ? "" : "s");
    }
    case ONNX_TYPE:
        return "a type";
    default:
        return "a value that Tenon does not read";
    }
}

SourceAttributes onnx_list_attributes(Arena *arena, const void *source) {
    const OnnxNode *node = source;
    SourceAttributes listed = {0};
    for (int i = 0; i < node->attributes.count; i++) {
        const OnnxAttribute *attribute = &node->attributes.at[i];
        LIST_PUSH(arena, listed, (SourceAttribute){attribute->name, attribute_text(arena, attribute)});
    }
    return listed;
}

/* NULL if the node has no such entry, or if its metadata is damaged. */
static const char *find_metadata(Arena *arena, const OnnxNode *node, const char *wanted) {
    enum { METADATA_PROPS = 9, KEY = 1, VALUE = 2 };
    ProtoProblem problem = PROTO_SOUND;
    for (ProtoReader reader = {node->message, .problem = &problem}; proto_next(&reader);) {
        if (reader.number != METADATA_PROPS)
            continue;
        ProtoReader value = {0};
        bool is_wanted = false;
        for (ProtoReader entry = proto_message(&reader); proto_next(&entry);) {
            if (entry.number == KEY)
                is_wanted = !strcmp(proto_string(&entry, arena), wanted);
            else if (entry.number == VALUE)
                value = entry;
        }
        if (is_wanted && value.number)
            return proto_string(&value, arena);
    }
    return NULL;
}

/* The scopes are a Python list, "['', 'layer1', 'layer1.0', 'add_3']": the module stack, and then the node. */
const char *onnx_find_module(Arena *arena, const void *source) {
    static const char separator[] = "', '";
    const char *scopes = find_metadata(arena, source, "pkg.torch.onnx.name_scopes"), *begin = NULL, *end = NULL;
    for (const char *at = scopes; at && (at = strstr(at, separator)); at += strlen(separator)) {
        begin = end ? end + strlen(separator) : NULL;
        end = at;
    }
    return begin && begin < end ? arena_string(arena, begin, (size_t)(end - begin)) : NULL;
}
