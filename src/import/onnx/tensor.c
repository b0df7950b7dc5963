/* Turns a tensor in an ONNX file into a constant. */
#include "import/onnx/tensor.h"

#include "import/protobuf.h"
#include "layers/strings.h"
#include "ops/bools.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's little-endian data is used in place");

DType onnx_dtype(Builder *builder, int64_t type, const char *what) {
    static const char *const names[] = {
        [14] = "complex64",
        [15] = "complex128",
        [27] = "float6e2m3",
        [28] = "float6e3m2",
    };
    if (dtype_is_valid(type))
        return (DType)type;
    if (type > 0 && type < COUNT_OF(names) && names[type])
        refuse(builder, "unsupported-type", "%s has the type %s, which is not supported", what, names[type]);
    else
        refuse(builder, "unsupported-type", "%s has the unknown element type %" PRId64, what, type);
    return DTYPE_NONE;
}

static Status read_type(Builder *builder, const OnnxTensor *tensor, Stored *stored) {
    const char *what = arena_format(builder->context->arena, "tensor '%s'", tensor->name);
    stored->dtype = onnx_dtype(builder, tensor->type, what);
    if (!ensure_rank_fits(builder, tensor->dims.count))
        return STATUS_FAILED;
    int64_t bound = 64; /* in bits, as if no axis were empty */
    stored->count = 1;
    for (int axis = 0; axis < tensor->dims.count; axis++) {
        int64_t size = tensor->dims.at[axis];
        if (size < 0 || __builtin_mul_overflow(bound, size ? size : 1, &bound))
            return builder_fail(builder, "invalid-model", "%s has the impossible size %" PRId64, what, size);
        stored->count *= size;
    }
    stored->shape = shape_from_ints(builder->pool, tensor->dims.at, tensor->dims.count);
    return STATUS_OK;
}

/* The repeated field that holds elements of one type. Low-precision floats are in it as their bits, and packed types as
 * their bytes. */
typedef struct TypedField {
    uint64_t number;
    ProtoWire wire;
} TypedField;

static TypedField typed_field(DType dtype) {
    enum { FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, DOUBLE_DATA = 10, UINT64_DATA = 11 };
    switch (dtype) {
    case DTYPE_F32:
        return (TypedField){FLOAT_DATA, PROTO_FIXED32};
    case DTYPE_F64:
        return (TypedField){DOUBLE_DATA, PROTO_FIXED64};
    case DTYPE_I64:
        return (TypedField){INT64_DATA, PROTO_VARINT};
    case DTYPE_U32:
    case DTYPE_U64:
        return (TypedField){UINT64_DATA, PROTO_VARINT};
    default:
        return (TypedField){INT32_DATA, PROTO_VARINT};
    }
}

static Status read_typed(Builder *builder, const OnnxTensor *tensor, Stored *stored) {
    TypedField field = typed_field(stored->dtype);
    size_t width = (size_t)dtype_bytes(stored->dtype, 1), found = 0;
    size_t wanted = (size_t)dtype_bytes(stored->dtype, stored->count) / width;
    /* Each element takes a byte or more of the file, so a false shape cannot ask for much memory. */
    size_t room = wanted <= tensor->message.size ? wanted : 0;
    char *data = NULL;
    ProtoProblem problem = PROTO_SOUND;
    stored->data = "";
    for (ProtoReader reader = {.rest = tensor->message, .problem = &problem}; proto_next(&reader);) {
        if (reader.number != field.number)
            continue;
        if (!found && field.wire != PROTO_VARINT && reader.wire == PROTO_BYTES && reader.bytes.size == wanted * width) {
            stored->data = reader.bytes.data;
            found = wanted;
            continue;
        }
        for (uint64_t bits; proto_next_element(&reader, field.wire, &bits); found++) {
            if (found >= room)
                continue;
            if (!data)
                stored->data = data = arena_array(builder->context->arena, room, width);
            memcpy(data + found * width, &bits, width);
        }
    }
    if (problem || found != wanted)
        return builder_fail(builder, "invalid-model", "tensor '%s' of shape %s holds %zu elements, not %zu",
                            tensor->name, describe_shape(builder, &stored->shape), found, wanted);
    return STATUS_OK;
}

static Status read_strings(Builder *builder, const OnnxTensor *tensor, Stored *stored) {
    enum { STRING_DATA = 6 };
    Arena *arena = builder->context->arena;
    OnnxNames strings = {0};
    ProtoProblem problem = PROTO_SOUND;
    for (ProtoReader reader = {.rest = tensor->message, .problem = &problem}; proto_next(&reader);) {
        if (reader.number != STRING_DATA)
            continue;
        Span text = proto_bytes(&reader);
        if (text.size && memchr(text.data, 0, text.size))
            return builder_fail(builder, "unsupported-type", "tensor '%s' has a string with a NUL in it", tensor->name);
        LIST_PUSH(arena, strings, proto_string(&reader, arena));
    }
    if (problem || strings.count != stored->count)
        return builder_fail(builder, "invalid-model", "tensor '%s' of shape %s holds %d strings", tensor->name,
                            describe_shape(builder, &stored->shape), strings.count);
    stored->data = strings.count ? (const void *)strings.at : "";
    return STATUS_OK;
}

static Status read_dense(Builder *builder, ExternalData *external, const OnnxTensor *tensor, Stored *stored) {
    TRY(read_type(builder, tensor, stored));
    if (stored->dtype == DTYPE_STRING)
        return read_strings(builder, tensor, stored);
    size_t size = (size_t)dtype_bytes(stored->dtype, stored->count);
    Span bytes = tensor->raw;
    if (tensor->external)
        TRY(onnx_external_bytes(builder, external, tensor, size, &bytes));
    stored->data = bytes.data;
    if (!bytes.size)
        TRY(read_typed(builder, tensor, stored));
    else if (bytes.size != size)
        return builder_fail(builder, "invalid-model", "tensor '%s' is %s[%s], which takes %zu bytes, but it holds %zu",
                            tensor->name, dtype_name(stored->dtype), describe_shape(builder, &stored->shape), size,
                            bytes.size);
    if (stored->dtype == DTYPE_BOOL)
        stored->data = normalized_bools(builder->context->arena, stored->data, stored->count);
    return STATUS_OK;
}

/* Where entry `entry` of a sparse tensor goes, or -1. The indices are offsets, or else rows of coordinates. */
static int64_t sparse_offset(const Stored *dense, const Stored *indices, int64_t entry) {
    bool flat = indices->shape.rank == 1;
    int columns = flat ? 1 : dense->shape.rank;
    int64_t offset = 0;
    for (int axis = 0; axis < columns; axis++) {
        int64_t size = flat ? dense->count : dense->shape.dims[axis]->value;
        int64_t index = scalar_load(DTYPE_I64, indices->data, entry * columns + axis).i;
        if (index < 0 || index >= size)
            return -1;
        offset = offset * size + index;
    }
    return offset;
}

static Status read_sparse(Builder *builder, ExternalData *external, const OnnxTensor *tensor, Stored *stored) {
    Stored values = {0}, indices = {0};
    TRY(read_type(builder, tensor, stored));
    if (stored->count > MAX_IMPLIED_ELEMENTS) {
        builder_fail(builder, "too-large", "sparse tensor '%s' stands for %" PRId64 " elements, and the limit is %d",
                     tensor->name, stored->count, MAX_IMPLIED_ELEMENTS);
        return diagnose_help(&builder->context->diagnostic, "store it as a dense tensor");
    }
    TRY(read_dense(builder, external, tensor->values, &values));
    if (tensor->indices)
        TRY(read_dense(builder, external, tensor->indices, &indices));
    if (values.dtype != stored->dtype)
        return builder_fail(builder, "invalid-model", "sparse tensor '%s' has values of another type", tensor->name);
    int64_t columns = indices.shape.rank == 1 ? 1 : stored->shape.rank;
    if (values.count && (indices.dtype != DTYPE_I64 || indices.count != values.count * columns))
        return builder_fail(builder, "invalid-model", "sparse tensor '%s' needs an int64 index for each value",
                            tensor->name);
    void *data = arena_alloc(builder->context->arena, (size_t)dtype_bytes(stored->dtype, stored->count));
    for (int64_t entry = 0; entry < values.count; entry++) {
        int64_t offset = sparse_offset(stored, &indices, entry);
        if (offset < 0)
            return builder_fail(builder, "invalid-model", "sparse tensor '%s' has an index outside its shape %s",
                                tensor->name, describe_shape(builder, &stored->shape));
        element_store_bits(stored->dtype, data, offset, element_load_bits(values.dtype, values.data, entry));
    }
    stored->data = data;
    return STATUS_OK;
}

Status onnx_read_tensor(Builder *builder, ExternalData *external, const OnnxTensor *tensor, Stored *stored) {
    *stored = (Stored){0};
    TRY(builder_status(builder));
    return (tensor->sparse ? read_sparse : read_dense)(builder, external, tensor, stored);
}

Value *onnx_constant(Builder *builder, ExternalData *external, const OnnxTensor *tensor) {
    Stored stored;
    if (onnx_read_tensor(builder, external, tensor, &stored) != STATUS_OK)
        return NULL;
    if (stored.dtype == DTYPE_STRING)
        return strings_from_texts(builder, &stored.shape, (const char *const *)stored.data);
    return build_constant(builder, stored.dtype, &stored.shape, stored.data);
}
