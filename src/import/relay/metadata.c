/* Reads Relay's metadata. Its nodes refer to each other by index, as numbers or as strings of digits. */
#include "import/relay/metadata.h"

#include <stdlib.h>

static size_t index_in(const json_t *reference) {
    const char *digits = json_string_value(reference);
    return digits ? strtoul(digits, NULL, 10) : (size_t)json_integer_value(reference);
}

static const json_t *node_at(const json_t *metadata, const json_t *reference) {
    return reference ? json_array_get(json_object_get(metadata, "nodes"), index_in(reference)) : NULL;
}

static const json_t *find_attribute(const json_t *metadata, const char *key, int64_t index, const char *name) {
    const json_t *root = node_at(metadata, json_object_get(metadata, "root")), *keys = json_object_get(root, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *found = json_string_value(json_array_get(keys, i));
        if (!found || strcmp(found, key) != 0)
            continue;
        const json_t *array = node_at(metadata, json_array_get(json_object_get(root, "data"), i));
        const json_t *node = node_at(metadata, json_array_get(json_object_get(array, "data"), (size_t)index));
        return json_object_get(json_object_get(node, "attrs"), name);
    }
    return NULL;
}

/* Older versions wrote the name in place. */
const char *relay_meta_symbol(const json_t *metadata, const char *key, int64_t index) {
    const json_t *name = find_attribute(metadata, key, index, "name");
    const char *text = json_string_value(json_object_get(node_at(metadata, name), "repr_str"));
    return text ? text : json_string_value(name);
}

static Span decode_base64(Arena *arena, const char *text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t values[256] = {0}, *bytes = arena_alloc(arena, strlen(text) / 4 * 3 + 3);
    for (int i = 0; digits[i]; i++)
        values[(uint8_t)digits[i]] = (uint8_t)(i + 1);
    size_t size = 0;
    for (uint32_t held = 0, bits = 0; values[(uint8_t)*text]; text++) {
        held = held << 6 | (values[(uint8_t)*text] - 1U);
        bits += 6;
        if (bits >= 8)
            bytes[size++] = (uint8_t)(held >> (bits -= 8));
    }
    return (Span){bytes, size};
}

static DType element_type(Arena *arena, const uint8_t *type) {
    static const char *const kinds[] = {"int", "uint", "float", NULL, "bfloat"};
    enum { CUSTOM = 128 }; /* a type that TVM lacks has this added to its number in ONNX */
    if (type[0] > CUSTOM && dtype_is_valid(type[0] - CUSTOM) && dtype_bits((DType)(type[0] - CUSTOM)) <= 8)
        return (DType)(type[0] - CUSTOM);
    if (type[0] >= COUNT_OF(kinds) || !kinds[type[0]] || type[2] != 1 || type[3])
        return DTYPE_NONE;
    if (type[0] == 1 && type[1] == 1)
        return DTYPE_BOOL;
    return type[1] < 8 ? DTYPE_NONE : dtype_from_name(arena_format(arena, "%s%d", kinds[type[0]], type[1]));
}

/* A magic number, two words of no interest, the rank, the type, the sizes, the count of bytes, and the elements. */
const GivenConstant *relay_meta_constant(Arena *arena, const json_t *metadata, int64_t index) {
    enum { RANK_AT = 24, TYPE_AT = 28, SIZES_AT = 32 };
    const json_t *place = find_attribute(metadata, "relay.Constant", index, "data");
    const char *text = json_string_value(json_array_get(json_object_get(metadata, "b64ndarrays"), index_in(place)));
    Span array = place && text ? decode_base64(arena, text) : (Span){0};
    if (array.size < SIZES_AT || scalar_load(DTYPE_U64, array.data, 0).u != UINT64_C(0xDD5E40F096B4A13F))
        return NULL;
    GivenConstant tensor = {.input = "", .dtype = element_type(arena, array.data + TYPE_AT), .count = 1};
    uint64_t rank = scalar_load(DTYPE_U32, array.data + RANK_AT, 0).u, start = SIZES_AT + (rank + 1) * sizeof(int64_t);
    if (!tensor.dtype || rank > MAX_RANK || start > array.size)
        return NULL;
    for (; tensor.rank < (int)rank; tensor.rank++) {
        int64_t size = tensor.dims[tensor.rank] = scalar_load(DTYPE_I64, array.data + SIZES_AT, tensor.rank).i;
        if (size < 0 || size > SYM_MAX_SIZE || __builtin_mul_overflow(tensor.count, size, &tensor.count))
            return NULL;
    }
    if ((uint64_t)tensor.count / 8 > array.size ||
        (uint64_t)dtype_bytes(tensor.dtype, tensor.count) != array.size - start)
        return NULL;
    tensor.data = array.data + start;
    for (int64_t i = 0; i < tensor.count && tensor.dtype == DTYPE_BOOL; i++)
        if (array.data[start + (uint64_t)i] > 1)
            return NULL;
    return arena_copy(arena, &tensor, sizeof tensor);
}
