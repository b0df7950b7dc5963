/* Recognises binary formats by their layout. The enums hold field numbers from each format's .proto file. */
#include "import/detect/structure.h"

#include "import/protobuf.h"

#include <string.h>

bool starts_like_onnx(Span file) {
    /* The tags of the fields that can follow ir_version, from producer_name to opset_import. */
    static const uint8_t tags[] = {0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42};
    enum { IR_VERSION_TAG = 8, NEWEST_PLAUSIBLE_VERSION = 100 };
    return file.size >= 2 && file.data[0] == IR_VERSION_TAG && file.data[1] &&
           file.data[1] <= NEWEST_PLAUSIBLE_VERSION && (file.size == 2 || memchr(tags, file.data[2], sizeof tags));
}

/* Whether `message` is well formed, and its first field numbered from `least` to `most` has this wire type. If so,
 * `*bytes` is that field's contents. */
static bool find_field(Span message, uint64_t least, uint64_t most, ProtoWire wire, Span *bytes) {
    ProtoProblem problem = PROTO_SOUND;
    ProtoReader found = {0};
    for (ProtoReader reader = {.rest = message, .problem = &problem}; proto_next(&reader);)
        if (!found.number && reader.number >= least && reader.number <= most)
            found = reader;
    *bytes = found.bytes;
    return !problem && found.number && found.wire == wire;
}

static bool get_bytes(Span message, uint64_t number, Span *bytes) {
    return find_field(message, number, number, PROTO_BYTES, bytes);
}

static bool has_field(Span message, uint64_t number, ProtoWire wire) {
    return find_field(message, number, number, wire, &(Span){0});
}

bool is_onnx_tensor(Span file) {
    enum { DATA_TYPE = 2, FIRST_DATA_FIELD = 4, LAST_DATA_FIELD = 11 };
    return has_field(file, DATA_TYPE, PROTO_VARINT) &&
           find_field(file, FIRST_DATA_FIELD, LAST_DATA_FIELD, PROTO_BYTES, &(Span){0});
}

bool is_graph_def(Span file) {
    enum { NODE = 1, NODE_NAME = 1, NODE_OP = 2 };
    Span node;
    return get_bytes(file, NODE, &node) && has_field(node, NODE_NAME, PROTO_BYTES) &&
           has_field(node, NODE_OP, PROTO_BYTES);
}

bool is_meta_graph_def(Span file) {
    enum { GRAPH_DEF = 2 };
    Span graph;
    return get_bytes(file, GRAPH_DEF, &graph) && is_graph_def(graph);
}

bool is_saved_model(Span file) {
    enum { META_GRAPHS = 2 };
    Span meta_graph;
    return get_bytes(file, META_GRAPHS, &meta_graph) && is_meta_graph_def(meta_graph);
}

bool is_core_ml(Span file) {
    enum { VERSION = 1, DESCRIPTION = 2, ONNX_GRAPH = 7, FIRST_MODEL_TYPE = 200, LAST_MODEL_TYPE = 3000 };
    return has_field(file, VERSION, PROTO_VARINT) && has_field(file, DESCRIPTION, PROTO_BYTES) &&
           !has_field(file, ONNX_GRAPH, PROTO_BYTES) &&
           find_field(file, FIRST_MODEL_TYPE, LAST_MODEL_TYPE, PROTO_BYTES, &(Span){0});
}

bool is_caffe_model(Span file) {
    enum { OLD_LAYERS = 2, OLD_LAYER_NAME = 4, OLD_LAYER_TYPE = 5, LAYER = 100, LAYER_NAME = 1, LAYER_TYPE = 2 };
    Span layer;
    if (get_bytes(file, LAYER, &layer))
        return has_field(layer, LAYER_NAME, PROTO_BYTES) && has_field(layer, LAYER_TYPE, PROTO_BYTES);
    return get_bytes(file, OLD_LAYERS, &layer) && has_field(layer, OLD_LAYER_NAME, PROTO_BYTES) &&
           has_field(layer, OLD_LAYER_TYPE, PROTO_VARINT);
}

bool is_paddle_program(Span file) {
    enum { BLOCKS = 1, BLOCK_INDEX = 1, BLOCK_PARENT = 2, BLOCK_OPS = 4 };
    Span block;
    return get_bytes(file, BLOCKS, &block) && has_field(block, BLOCK_INDEX, PROTO_VARINT) &&
           has_field(block, BLOCK_PARENT, PROTO_VARINT) && has_field(block, BLOCK_OPS, PROTO_BYTES);
}

static bool ends_with(Span bytes, const char *ending) {
    size_t length = strlen(ending);
    return bytes.size >= length && !memcmp(bytes.data + bytes.size - length, ending, length);
}

/* It is a LevelDB table, whose magic number comes last. */
bool is_checkpoint_index(Span file) {
    return ends_with(file, "\x57\xfb\x80\x8b\x24\x75\x47\xdb");
}

/* The 64-bit length of a JSON header, and then the header. */
bool is_safetensors(Span file) {
    return file.size >= 10 && !memcmp(file.data + 4, "\0\0\0\0{\"", 6);
}

/* A small MessagePack map whose first key is one that Flax's variables or training state start with. */
bool is_flax_checkpoint(Span file) {
    static const char *const keys[] = {"\246params", "\253batch_stats", "\244step"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (file.size > strlen(keys[i]) && file.data[0] >> 4 == 8 && !memcmp(file.data + 1, keys[i], strlen(keys[i])))
            return true;
    return false;
}

/* The PROTO opcode, with a protocol from 2 to 5. */
bool is_pickle(Span file) {
    return file.size >= 2 && file.data[0] == 0x80 && file.data[1] >= 2 && file.data[1] <= 5;
}

/* A zip archive whose first member is a .npy file. */
bool is_numpy_archive(Span file) {
    enum { LENGTH_AT = 26, NAME_AT = 30 };
    if (file.size < NAME_AT || memcmp(file.data, "PK\3\4", 4) != 0)
        return false;
    size_t length = file.data[LENGTH_AT] | (size_t)file.data[LENGTH_AT + 1] << 8;
    return length <= file.size - NAME_AT && ends_with((Span){file.data + NAME_AT, length}, ".npy");
}
