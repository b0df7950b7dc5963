/* Decodes a TFLite file. The enums give the slots of the tables in its schema. */
#include "import/tflite/model.h"

#include "base/integer.h"
#include "base/text.h"
#include "import/tflite/operators.h"

#include <math.h>
#include <string.h>

typedef struct Decoder {
    Arena *arena;
    TfliteModel *model;
    FlatVector codes, buffers;
    /* Offsets may share what they lead to, so a small file could describe a huge model. This counts down what has been
     * decoded, in bytes of the file. */
    int64_t allowance;
} Decoder;

enum { SCHEMA_VERSION = 3, MOST_SHARING = 8 };

static bool afford(Decoder *decoder, size_t bytes) {
    decoder->allowance -= (int64_t)bytes;
    decoder->model->file.is_damaged |= decoder->allowance < 0;
    return !decoder->model->file.is_damaged;
}

static int afford_count(Decoder *decoder, FlatVector vector) {
    return afford(decoder, flat_bytes(vector).size) ? vector.count : 0;
}

static const char *read_name(Decoder *decoder, FlatTable table, int slot) {
    return afford_count(decoder, flat_vector(table, slot, DTYPE_U8)) ? flat_string(table, slot) : "";
}

/* Large files keep data after the FlatBuffer, and give its offset and then its size in two further slots. */
static Span read_data(FlatTable table, int slot, int offset_slot) {
    Span file = table.file->contents;
    uint64_t offset = (uint64_t)flat_int(table, offset_slot, DTYPE_U64, 0);
    uint64_t size = (uint64_t)flat_int(table, offset_slot + 1, DTYPE_U64, 0);
    if (offset <= 1)
        return flat_bytes(flat_vector(table, slot, DTYPE_U8));
    table.file->is_damaged |= offset > file.size || size > file.size - offset;
    return table.file->is_damaged ? (Span){0} : (Span){file.data + offset, size};
}

static void read_type(TfliteTensor *tensor, int64_t type) {
    enum { STRING = 5, COMPLEX64 = 8, COMPLEX128 = 11, RESOURCE = 13, VARIANT };
    static const DType dtypes[] = {
        DTYPE_F32, DTYPE_F16,      DTYPE_I32, DTYPE_U8,         DTYPE_I64,        [6] = DTYPE_BOOL,
        DTYPE_I16, [9] = DTYPE_I8, DTYPE_F64, [12] = DTYPE_U64, [15] = DTYPE_U32, DTYPE_U16,
        DTYPE_I4,  DTYPE_BF16,     DTYPE_I2,  DTYPE_U4,         DTYPE_F8E4M3FN,   DTYPE_F8E5M2};
    tensor->dtype = type >= 0 && type < COUNT_OF(dtypes) ? dtypes[type] : DTYPE_NONE;
    if (type == STRING)
        tensor->refusal = "holds strings";
    else if (type == COMPLEX64 || type == COMPLEX128)
        tensor->refusal = "holds complex numbers";
    else if (type == VARIANT)
        tensor->refusal = "is a list of tensors";
    else if (!tensor->dtype && type != RESOURCE)
        tensor->refusal = "has a type that is newer than Tenon";
}

static void read_shape(TfliteTensor *tensor, FlatVector sizes) {
    if (sizes.count > MAX_RANK) {
        tensor->refusal = "has more axes than the limit";
        return;
    }
    double count = 1;
    for (tensor->shape.count = 0; tensor->shape.count < sizes.count; tensor->shape.count++) {
        int64_t size = tensor->shape.at[tensor->shape.count] = flat_at(sizes, tensor->shape.count).i;
        count *= (double)int_max(size, 1);
    }
    if (count > (double)MAX_CONSTANT_ELEMENTS)
        tensor->refusal = "has more elements than the limit";
}

static void read_quantization(Decoder *decoder, TfliteTensor *tensor, FlatTable table) {
    enum { SCALE = 2, ZERO_POINT, DETAILS_TYPE, QUANTIZED_DIMENSION = 6 };
    FlatVector scales = flat_vector(table, SCALE, DTYPE_F32), zeros = flat_vector(table, ZERO_POINT, DTYPE_I64);
    if (!dtype_is_integer(tensor->dtype ? tensor->dtype : DTYPE_F32))
        return;
    if (flat_int(table, DETAILS_TYPE, DTYPE_U8, 0))
        tensor->refusal = "is quantized by blocks, or in a custom way";
    bool is_quantized = false, is_valid = zeros.count <= 1 || zeros.count == scales.count;
    for (int i = 0, count = afford_count(decoder, scales); i < count; i++) {
        is_quantized |= flat_at(scales, i).f != 0;
        is_valid &= isfinite(flat_at(scales, i).f) != 0;
    }
    for (int i = 0, count = afford_count(decoder, zeros); i < count; i++)
        is_valid &= scalar_cast(flat_at(zeros, i), DTYPE_I64, tensor->dtype).i == flat_at(zeros, i).i;
    /* Some converters gave a bias the axis of its weights. */
    int64_t axis = tensor->shape.count > 1 && scales.count > 1 ? flat_int(table, QUANTIZED_DIMENSION, DTYPE_I32, 0) : 0;
    is_valid &=
        scales.count <= 1 || (axis >= 0 && axis < tensor->shape.count && tensor->shape.at[axis] == scales.count);
    if (is_quantized && is_valid)
        tensor->quantization = (TfliteQuantization){scales, zeros, (int)axis};
    else if (is_quantized)
        tensor->refusal = "has scales or zero points that do not fit it";
}

static TfliteTensor *read_tensor(Decoder *decoder, FlatTable table) {
    enum { SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SHAPE_SIGNATURE, EXTERNAL_BUFFER = 10 };
    TfliteTensor *tensor = ARENA_NEW(decoder->arena, TfliteTensor);
    tensor->name = read_name(decoder, table, NAME);
    read_type(tensor, flat_int(table, TYPE, DTYPE_I8, 0));
    read_shape(tensor, flat_vector(table, SHAPE, DTYPE_I32));
    read_quantization(decoder, tensor, flat_table(table, QUANTIZATION));
    tensor->signature = flat_vector(table, SHAPE_SIGNATURE, DTYPE_I32);
    tensor->sparsity = flat_table(table, SPARSITY);
    tensor->is_variable = flat_int(table, IS_VARIABLE, DTYPE_U8, 0);
    int64_t buffer = flat_int(table, BUFFER, DTYPE_U32, 0);
    if (buffer)
        tensor->data = read_data(flat_table_at(decoder->buffers, buffer), 0, 1);
    if (flat_int(table, EXTERNAL_BUFFER, DTYPE_U32, 0))
        tensor->refusal = "is stored in another file";
    return tensor;
}

static const char *unique_name(Decoder *decoder, Map *taken, const char *name, int index) {
    name = *name ? name : arena_format(decoder->arena, "tensor_%d", index);
    while (map_get_string(taken, name) && afford(decoder, strlen(name)))
        name = arena_format(decoder->arena, "%s_%d", name, index);
    map_put_string(taken, name, name);
    return name;
}

static TfliteTensors read_indices(Decoder *decoder, const TfliteSubgraph *subgraph, FlatVector indices,
                                  bool allows_absent) {
    TfliteTensors list = {0};
    for (int i = 0, count = afford_count(decoder, indices); i < count; i++) {
        int64_t index = flat_at(indices, i).i;
        if (index >= subgraph->tensors.count || index < (allows_absent ? -1 : 0)) {
            indices.file->is_damaged = true;
            break;
        }
        LIST_PUSH(decoder->arena, list, index < 0 ? NULL : subgraph->tensors.at[index]);
    }
    return list;
}

static TfliteOperator read_operator(Decoder *decoder, const TfliteSubgraph *subgraph, FlatTable table) {
    enum { OPCODE_INDEX, INPUTS, OUTPUTS, OPTIONS = 4, CUSTOM_OPTIONS, LARGE_CUSTOM_OPTIONS = 9, LATER_OPTIONS = 12 };
    enum { SHORT_CODE, CUSTOM_CODE, CODE = 3 };
    FlatTable code = flat_table_at(decoder->codes, flat_int(table, OPCODE_INDEX, DTYPE_U32, 0));
    const char *builtin = tflite_builtin_name(
        decoder->arena, int_max(flat_int(code, SHORT_CODE, DTYPE_I8, 0), flat_int(code, CODE, DTYPE_I32, 0)));
    bool is_custom = !strcmp(builtin, "CUSTOM");
    TfliteOperator op = {.name = is_custom ? read_name(decoder, code, CUSTOM_CODE) : builtin};
    op.row = tflite_find_operator(op.name, is_custom);
    op.inputs = read_indices(decoder, subgraph, flat_vector(table, INPUTS, DTYPE_I32), true);
    op.outputs = read_indices(decoder, subgraph, flat_vector(table, OUTPUTS, DTYPE_I32), false);
    op.options = flat_table(table, flat_table(table, OPTIONS).at ? OPTIONS : LATER_OPTIONS);
    op.custom_options = read_data(table, CUSTOM_OPTIONS, LARGE_CUSTOM_OPTIONS);
    return op;
}

static TfliteSubgraph read_subgraph(Decoder *decoder, FlatTable table) {
    enum { TENSORS, INPUTS, OUTPUTS, OPERATORS };
    Arena *arena = decoder->arena;
    TfliteSubgraph subgraph = {0};
    Map names = {.arena = arena};
    FlatVector tensors = flat_tables(table, TENSORS), operators = flat_tables(table, OPERATORS);
    /* A table takes at least twice the bytes of its offset. */
    for (int i = 0, count = afford_count(decoder, tensors); i < count && afford(decoder, sizeof(int32_t)); i++) {
        TfliteTensor *tensor = read_tensor(decoder, flat_table_at(tensors, i));
        tensor->index = i;
        tensor->name = unique_name(decoder, &names, tensor->name, i);
        LIST_PUSH(arena, subgraph.tensors, tensor);
    }
    subgraph.inputs = read_indices(decoder, &subgraph, flat_vector(table, INPUTS, DTYPE_I32), false);
    subgraph.outputs = read_indices(decoder, &subgraph, flat_vector(table, OUTPUTS, DTYPE_I32), false);
    for (int i = 0, count = afford_count(decoder, operators); i < count && afford(decoder, sizeof(int32_t)); i++)
        LIST_PUSH(arena, subgraph.operators, read_operator(decoder, &subgraph, flat_table_at(operators, i)));
    return subgraph;
}

/* The name of each port: the one in a signature's list, or else the tensor's own. */
static const char **name_ports(Decoder *decoder, const TfliteTensors *ports, FlatVector list) {
    enum { NAME, TENSOR_INDEX };
    const char **names = ARENA_ARRAY(decoder->arena, const char *, ports->count);
    const char **given = ARENA_ARRAY(decoder->arena, const char *, decoder->model->entry->tensors.count);
    for (int i = 0, count = afford_count(decoder, list); i < count; i++) {
        int64_t index = flat_int(flat_table_at(list, i), TENSOR_INDEX, DTYPE_U32, 0);
        list.file->is_damaged |= index >= decoder->model->entry->tensors.count;
        if (!list.file->is_damaged)
            given[index] = read_name(decoder, flat_table_at(list, i), NAME);
    }
    Map taken = {.arena = decoder->arena};
    for (int i = 0; i < ports->count; i++) {
        const char *name = given[ports->at[i]->index];
        names[i] = unique_name(decoder, &taken, name ? name : ports->at[i]->name, i);
    }
    return names;
}

static Status choose_entry(Context *context, Decoder *decoder, FlatVector signatures, const char *name,
                           const char *wanted) {
    enum { INPUTS, OUTPUTS, KEY, SUBGRAPH_INDEX = 4 };
    TfliteModel *model = decoder->model;
    FlatTable chosen = {&model->file, 0};
    Text keys = {.arena = decoder->arena};
    for (int i = 0, count = afford_count(decoder, signatures); i < count; i++) {
        const char *key = read_name(decoder, flat_table_at(signatures, i), KEY);
        text_format(&keys, "%s'%s'", i ? ", " : "", key);
        chosen = wanted && !strcmp(key, wanted) ? flat_table_at(signatures, i) : chosen;
    }
    int64_t entry = flat_int(chosen, SUBGRAPH_INDEX, DTYPE_U32, 0);
    if (model->file.is_damaged || entry >= model->subgraphs.count)
        return tflite_refuse_damaged(context, name);
    if (wanted ? !chosen.at : signatures.count > 1) {
        if (wanted)
            diagnose(&context->diagnostic, "invalid-argument", "'%s' has no signature '%s'", name, wanted);
        else
            diagnose(&context->diagnostic, "invalid-argument", "'%s' has several signatures", name);
        return signatures.count
                   ? diagnose_help(&context->diagnostic, "give one of %s to --signature", text_string(&keys))
                   : diagnose_help(&context->diagnostic, "it has none, so leave --signature out");
    }
    model->entry = &model->subgraphs.at[entry];
    model->input_names = name_ports(decoder, &model->entry->inputs, flat_tables(chosen, INPUTS));
    model->output_names = name_ports(decoder, &model->entry->outputs, flat_tables(chosen, OUTPUTS));
    return model->file.is_damaged ? tflite_refuse_damaged(context, name) : STATUS_OK;
}

Status tflite_refuse_damaged(Context *context, const char *name) {
    diagnose(&context->diagnostic, "truncated-file", "'%s' is a TFLite model that is cut short or damaged", name);
    return diagnose_help(&context->diagnostic, "download or convert it again");
}

Status tflite_read_model(Context *context, Span file, const char *name, const char *signature, TfliteModel *model) {
    enum { VERSION, OPERATOR_CODES, SUBGRAPHS, BUFFERS = 4, SIGNATURE_DEFS = 7 };
    *model = (TfliteModel){.file.contents = file};
    FlatTable root = flat_root(&model->file);
    int64_t version = flat_int(root, VERSION, DTYPE_U32, 0);
    if (!model->file.is_damaged && version != SCHEMA_VERSION)
        return diagnose(&context->diagnostic, "unsupported-schema", "'%s' has version %d of TFLite's schema, not %d",
                        name, (int)version, SCHEMA_VERSION);
    Decoder decoder = {context->arena, model, flat_tables(root, OPERATOR_CODES), flat_tables(root, BUFFERS),
                       MOST_SHARING * (int64_t)file.size};
    FlatVector subgraphs = flat_tables(root, SUBGRAPHS);
    for (int i = 0, count = afford_count(&decoder, subgraphs); i < count; i++)
        LIST_PUSH(context->arena, model->subgraphs, read_subgraph(&decoder, flat_table_at(subgraphs, i)));
    return choose_entry(context, &decoder, flat_tables(root, SIGNATURE_DEFS), name, signature);
}
