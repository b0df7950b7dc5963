/* Decodes .params files: a header, a list of arrays, then a list of their names. All numbers are little-endian. */
#include "import/mxnet/params.h"

#include "import/detect/foreign.h"
#include "import/mxnet/mxnet.h"

#include <inttypes.h>
#include <string.h>

/* An array starts with one of these, or before MXNet 0.11 with its rank. Version 2 added the kind of storage, and in
 * version 3 a rank of 0 is a scalar, where it had meant no array. */
#define LAYOUT_1 UINT32_C(0xf993fac8)
#define LAYOUT_2 UINT32_C(0xf993fac9)
#define LAYOUT_3 UINT32_C(0xf993faca)

enum { CONTEXT_BYTES = 8 };
/* Each kind's number is also its count of index arrays. */
enum { STORAGE_DENSE, STORAGE_ROW_SPARSE, STORAGE_CSR };

/* Failure is sticky: after it, every read gives zeros. */
typedef struct Reader {
    Arena *arena;
    Span rest;
    bool is_truncated;
    const char *problem; /* of any other kind */
} Reader;

static bool has_failed(const Reader *reader) {
    return reader->is_truncated || reader->problem;
}

static void complain(Reader *reader, const char *what, int64_t number) {
    if (!has_failed(reader))
        reader->problem = arena_format(reader->arena, "%s %" PRId64, what, number);
}

static const uint8_t *take(Reader *reader, uint64_t size) {
    reader->is_truncated |= !reader->problem && size > reader->rest.size;
    if (has_failed(reader))
        return NULL;
    const uint8_t *bytes = reader->rest.data;
    reader->rest = (Span){bytes + size, reader->rest.size - (size_t)size};
    return bytes;
}

static int64_t take_integer(Reader *reader, DType dtype) {
    const uint8_t *bytes = take(reader, (uint64_t)dtype_bytes(dtype, 1));
    return bytes ? scalar_load(dtype, bytes, 0).i : 0;
}

DType mxnet_numbered_dtype(int64_t number) {
    static const DType dtypes[] = {DTYPE_F32,  DTYPE_F64, DTYPE_F16, DTYPE_U8,  DTYPE_I32, DTYPE_I8,  DTYPE_I64,
                                   DTYPE_BOOL, DTYPE_I16, DTYPE_U16, DTYPE_U32, DTYPE_U64, DTYPE_BF16};
    return number >= 0 && number < COUNT_OF(dtypes) ? dtypes[number] : DTYPE_NONE;
}

static DType take_dtype(Reader *reader) {
    int64_t number = take_integer(reader, DTYPE_I32);
    if (!mxnet_numbered_dtype(number))
        complain(reader, "has the unknown element type", number);
    return mxnet_numbered_dtype(number);
}

/* A rank of -1 is a shape that was not known. */
static Ints take_dims(Reader *reader, int64_t rank, DType dtype) {
    if (rank < -1 || rank > MAX_RANK)
        complain(reader, "has the rank", rank);
    Ints dims = {.count = has_failed(reader) ? 0 : (int)rank};
    for (int axis = 0; axis < dims.count; axis++)
        dims.at[axis] = take_integer(reader, dtype);
    return dims;
}

static Ints take_shape(Reader *reader) {
    return take_dims(reader, take_integer(reader, DTYPE_I32), DTYPE_I64);
}

static const void *take_elements(Reader *reader, DType dtype, const Ints *dims) {
    uint64_t bytes = has_failed(reader) ? 0 : (uint64_t)dtype_bytes(dtype, 1);
    for (int axis = 0; axis < dims->count; axis++)
        if (dims->at[axis] < 0 || __builtin_mul_overflow(bytes, (uint64_t)dims->at[axis], &bytes))
            complain(reader, "has an axis of size", dims->at[axis]);
    return take(reader, bytes);
}

static bool is_unknown(const Ints *dims, uint32_t layout) {
    return layout == LAYOUT_3 ? dims->count < 0 || ints_contain(dims, -1) : dims->count <= 0;
}

static MxnetArray take_array(Reader *reader) {
    uint32_t layout = (uint32_t)take_integer(reader, DTYPE_U32);
    int64_t storage = layout == LAYOUT_2 || layout == LAYOUT_3 ? take_integer(reader, DTYPE_I32) : STORAGE_DENSE;
    if (storage < -1 || storage > STORAGE_CSR) /* -1 is that of an array without a shape */
        complain(reader, "has the unknown kind of storage", storage);
    MxnetArray array = {.is_sparse = storage == STORAGE_ROW_SPARSE || storage == STORAGE_CSR};
    Ints stored = array.is_sparse ? take_shape(reader) : (Ints){0};
    array.dims = layout >= LAYOUT_1 && layout <= LAYOUT_3 ? take_shape(reader) : take_dims(reader, layout, DTYPE_U32);
    if (is_unknown(&array.dims, layout))
        return array;
    take(reader, CONTEXT_BYTES);
    array.dtype = take_dtype(reader);
    DType index_dtypes[STORAGE_CSR];
    Ints index_dims[STORAGE_CSR];
    int indices = array.is_sparse ? (int)storage : 0;
    for (int i = 0; i < indices; i++) {
        index_dtypes[i] = take_dtype(reader);
        index_dims[i] = take_shape(reader);
    }
    array.data = take_elements(reader, array.dtype, array.is_sparse ? &stored : &array.dims);
    for (int i = 0; i < indices; i++)
        take_elements(reader, index_dtypes[i], &index_dims[i]);
    return array;
}

static const char *take_name(Reader *reader) {
    uint64_t length = (uint64_t)take_integer(reader, DTYPE_I64);
    const char *bytes = (const char *)take(reader, length);
    const char *name = bytes ? arena_string(reader->arena, bytes, (size_t)length) : "";
    return strncmp(name, "arg:", 4) != 0 && strncmp(name, "aux:", 4) != 0 ? name : name + 4;
}

static bool starts_with_number(Span file, uint64_t number) {
    return file.size >= sizeof number && scalar_load(DTYPE_U64, file.data, 0).u == number;
}

bool mxnet_is_params(Span file) {
    return starts_with_number(file, MXNET_PARAMS_MAGIC);
}

static Status refuse_other_file(Context *context, const GivenParams *file) {
    Diagnostic *diagnostic = &context->diagnostic;
    const ForeignFormat *foreign = foreign_format(context->arena, file->contents, NULL);
    bool is_zip = file->contents.size >= 2 && !memcmp(file->contents.data, "PK", 2);
    const char *kind = !file->contents.size                                               ? "empty"
                       : starts_with_number(file->contents, UINT64_C(0xf7e58d4f05049cb7)) ? "a file of TVM's parameters"
                       : is_zip  ? "a zip archive, as MXNet 2 and NumPy save"
                       : foreign ? foreign->name
                                 : "of an unknown format";
    diagnose(diagnostic, "invalid-params", "'%s' is %s, not the weights of an MXNet model", file->path, kind);
    if (foreign && strstr(kind, "LFS"))
        return diagnose_help(diagnostic, "%s", foreign->help);
    return diagnose_help(diagnostic, "give the .params file that MXNet 1's export or save_checkpoint wrote with the "
                                     "graph");
}

Status mxnet_read_params(Context *context, const GivenParams *file, MxnetParams *params) {
    Diagnostic *diagnostic = &context->diagnostic;
    if (!mxnet_is_params(file->contents))
        return refuse_other_file(context, file);
    *params = (MxnetParams){.by_name.arena = context->arena};
    Reader reader = {.arena = context->arena, .rest = file->contents};
    take(&reader, 2 * sizeof(uint64_t));
    uint64_t count = (uint64_t)take_integer(&reader, DTYPE_I64);
    while ((uint64_t)params->arrays.count < count && !has_failed(&reader))
        LIST_PUSH(context->arena, params->arrays, take_array(&reader));
    uint64_t names = (uint64_t)take_integer(&reader, DTYPE_I64);
    for (int i = 0; names == count && i < params->arrays.count && !has_failed(&reader); i++) {
        MxnetArray *array = &params->arrays.at[i];
        array->name = take_name(&reader);
        if (array->dtype)
            map_put_string(&params->by_name, array->name, array);
    }
    if (reader.is_truncated)
        diagnose(diagnostic, "truncated-file", "'%s' is truncated: it ends after %zu bytes, before its weights do",
                 file->path, file->contents.size);
    else if (reader.problem)
        diagnose(diagnostic, "invalid-params", "'%s' is damaged: its array %d %s", file->path, params->arrays.count - 1,
                 reader.problem);
    if (has_failed(&reader))
        return diagnose_help(diagnostic, "download or export it again");
    if (names == count)
        return STATUS_OK;
    diagnose(diagnostic, "invalid-params", "'%s' has %" PRIu64 " names for its %" PRIu64 " arrays", file->path, names,
             count);
    return diagnose_help(diagnostic, "save the weights from a dict, not a list, or with export or save_checkpoint");
}
