/* Reads an artifact's header, trusting nothing in it. */
#include "runtime/model.h"

#include "platform/cpu.h"
#include "runtime/tensor_bytes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct Table {
    const char *items;
    int count;
    size_t stride;
} Table;

/* After a failure, further reads are harmless, so the status needs checking only once, at the end. */
typedef struct Reader {
    Table tables[TAG_END];
    ManifestStatus status;
} Reader;

static const size_t item_bytes[TAG_END] = HEADER_ITEM_BYTES;

static bool expect(Reader *reader, bool condition, ManifestStatus otherwise) {
    if (!condition && reader->status == MANIFEST_OK)
        reader->status = otherwise;
    return condition;
}

/* The size that an item had when its table was introduced. */
static size_t least_item_bytes(HeaderTag tag) {
    return tag == TAG_VARIANTS  ? offsetof(HeaderVariant, first_step)
           : tag == TAG_SYMBOLS ? offsetof(HeaderSymbol, required)
                                : item_bytes[tag];
}

static void find_tables(Reader *reader, const char *header, size_t size) {
    for (size_t at = sizeof(HeaderStart); at < size;) {
        HeaderRecord record;
        if (!expect(reader, sizeof record <= size - at, MANIFEST_DAMAGED))
            return;
        memcpy(&record, header + at, sizeof record);
        at += sizeof record;
        uint64_t bytes = (uint64_t)record.count * record.item_bytes;
        if (!expect(reader, bytes <= size - at && record.count <= INT_MAX, MANIFEST_DAMAGED))
            return;
        if (record.tag >= TAG_END || !item_bytes[record.tag])
            expect(reader, !record.is_required, MANIFEST_TOO_NEW);
        else if (expect(reader, record.item_bytes >= least_item_bytes((HeaderTag)record.tag), MANIFEST_DAMAGED))
            reader->tables[record.tag] = (Table){header + at, (int)record.count, record.item_bytes};
        at += (bytes + HEADER_ALIGNMENT - 1) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;
    }
}

/* Fields that an older, shorter item lacks keep their values. */
static void read_item(const Reader *reader, HeaderTag tag, int index, void *item) {
    const Table *table = &reader->tables[tag];
    memcpy(item, table->items + (size_t)index * table->stride,
           table->stride < item_bytes[tag] ? table->stride : item_bytes[tag]);
}

static const char *read_string(Reader *reader, HeaderString offset) {
    const Table *strings = &reader->tables[TAG_STRINGS];
    bool is_valid = offset < (uint64_t)strings->count && !strings->items[strings->count - 1];
    return expect(reader, is_valid, MANIFEST_DAMAGED) ? strings->items + offset : "";
}

/* An array with an element for each item of a table. */
static void *allocate(Reader *reader, HeaderTag tag, size_t element_bytes, int *count) {
    void *array = calloc((size_t)reader->tables[tag].count + 1, element_bytes);
    *count = expect(reader, array, MANIFEST_OUT_OF_MEMORY) ? reader->tables[tag].count : 0;
    return array;
}

static void read_summary(Reader *reader, Manifest *manifest) {
    if (!expect(reader, reader->tables[TAG_SUMMARY].count == 1, MANIFEST_DAMAGED))
        return;
    HeaderSummary summary;
    read_item(reader, TAG_SUMMARY, 0, &summary);
    manifest->weight_bytes = summary.weight_bytes;
    manifest->producer = read_string(reader, summary.producer);
}

static void read_device(Reader *reader, Manifest *manifest) {
    if (!reader->tables[TAG_DEVICE].count)
        return;
    HeaderDevice item;
    read_item(reader, TAG_DEVICE, 0, &item);
    expect(reader, item.kind == TENON_DEVICE_CUDA || item.kind == TENON_DEVICE_OPENCL, MANIFEST_TOO_NEW);
    manifest->device_kind = (int)item.kind;
    manifest->device_table = read_string(reader, item.table);
}

static void read_variants(Reader *reader, Manifest *manifest) {
    manifest->variants = allocate(reader, TAG_VARIANTS, sizeof(ModelVariant), &manifest->variant_count);
    expect(reader, manifest->variant_count > 0, MANIFEST_DAMAGED);
    for (int i = 0; i < manifest->variant_count; i++) {
        uint32_t steps = (uint32_t)reader->tables[TAG_STEPS].count;
        HeaderVariant item = {.step_count = steps};
        read_item(reader, TAG_VARIANTS, i, &item);
        if (!steps) /* a header need not list them */
            item.first_step = item.step_count = 0;
        expect(reader, item.first_step <= steps && item.step_count <= steps - item.first_step, MANIFEST_DAMAGED);
        manifest->variants[i] = (ModelVariant){read_string(reader, item.name),
                                               read_string(reader, item.entry),
                                               item.features,
                                               item.service_bytes,
                                               (int)item.first_step,
                                               (int)item.step_count,
                                               NULL,
                                               item.packed_bytes};
        manifest->variants[i].packings = read_string(reader, item.packings);
    }
}

static void read_metadata(Reader *reader, Manifest *manifest) {
    manifest->metadata = allocate(reader, TAG_METADATA, sizeof(ModelMetadata), &manifest->metadata_count);
    for (int i = 0; i < manifest->metadata_count; i++) {
        HeaderMetadata item;
        read_item(reader, TAG_METADATA, i, &item);
        manifest->metadata[i] = (ModelMetadata){read_string(reader, item.key), read_string(reader, item.value)};
    }
}

static void read_extents(Reader *reader, Manifest *manifest) {
    manifest->extents = allocate(reader, TAG_EXTENTS, sizeof(ModelExtent), &manifest->extent_count);
    uint64_t offset = 0;
    for (int i = 0; i < manifest->extent_count; i++) {
        HeaderExtent item;
        read_item(reader, TAG_EXTENTS, i, &item);
        if (!expect(reader, item.bytes <= manifest->weight_bytes - offset, MANIFEST_DAMAGED))
            return;
        manifest->extents[i] = (ModelExtent){offset, item.bytes, item.checksum, item.is_source, false};
        offset += item.bytes;
    }
    expect(reader, !manifest->extent_count || offset == manifest->weight_bytes, MANIFEST_DAMAGED);
}

static void read_symbols(Reader *reader, Manifest *manifest) {
    manifest->symbols = allocate(reader, TAG_SYMBOLS, sizeof(ModelSymbol), &manifest->symbol_count);
    for (int i = 0; i < manifest->symbol_count; i++) {
        HeaderSymbol item = {0};
        read_item(reader, TAG_SYMBOLS, i, &item);
        manifest->symbols[i] = (ModelSymbol){read_string(reader, item.name), item.low, item.high, item.required};
    }
}

static void read_dims(Reader *reader, Manifest *manifest) {
    manifest->dims = allocate(reader, TAG_DIMS, sizeof(ModelDim), &manifest->dim_count);
    for (int i = 0; i < manifest->dim_count; i++) {
        HeaderDim item;
        read_item(reader, TAG_DIMS, i, &item);
        expect(reader, item.size >= -1 && item.symbol >= -1 && item.symbol < manifest->symbol_count, MANIFEST_DAMAGED);
        manifest->dims[i] = (ModelDim){item.size, (int)item.symbol, read_string(reader, item.text)};
    }
}

static char *describe_type(const tenon_port *port) {
    static const char *const kinds[] = {"", "sequence ", "optional ", "optional sequence "};
    const char *kind = kinds[port->kind - TENON_KIND_TENSOR];
    size_t bytes = strlen(kind) + strlen(tenon_dtype_name(port->dtype)) + sizeof "[...]";
    const char *separator = "x";
    for (int axis = 0; axis < port->rank; axis++) {
        bytes += strlen(port->dims[axis].text) + 1;
        separator = port->dims[axis].size < 0 ? "," : separator;
    }
    char *text = malloc(bytes);
    if (!text)
        return NULL;
    char *end = stpcpy(stpcpy(stpcpy(text, kind), tenon_dtype_name(port->dtype)), port->rank < 0 ? "[..." : "[");
    for (int axis = 0; axis < port->rank; axis++)
        end = stpcpy(stpcpy(end, axis ? separator : ""), port->dims[axis].text);
    stpcpy(end, "]");
    return text;
}

static tenon_port *read_ports(Reader *reader, const Manifest *manifest, HeaderTag tag, int *count) {
    tenon_port *ports = allocate(reader, tag, sizeof(tenon_port), count);
    for (int i = 0; i < *count; i++) {
        HeaderPort item;
        read_item(reader, tag, i, &item);
        bool is_known = item.kind >= TENON_KIND_TENSOR && item.kind <= TENON_KIND_OPTIONAL_SEQUENCE;
        bool has_rank = item.kind == TENON_KIND_TENSOR || item.rank != HEADER_ANY_RANK;
        expect(reader, is_known && tenon_dtype_name((tenon_dtype)item.dtype), MANIFEST_TOO_NEW);
        expect(reader, (int64_t)item.first_dim + (has_rank ? item.rank : 0) <= manifest->dim_count, MANIFEST_DAMAGED);
        if (reader->status != MANIFEST_OK)
            break;
        ports[i] = (tenon_port){.name = read_string(reader, item.name),
                                .kind = (tenon_kind)item.kind,
                                .dtype = (tenon_dtype)item.dtype,
                                .rank = has_rank ? (int)item.rank : -1,
                                .dims = manifest->dims + item.first_dim};
        ports[i].type_text = describe_type(&ports[i]);
        expect(reader, ports[i].type_text, MANIFEST_OUT_OF_MEMORY);
    }
    return ports;
}

static void read_steps(Reader *reader, Manifest *manifest) {
    manifest->steps = allocate(reader, TAG_STEPS, sizeof(tenon_step), &manifest->step_count);
    for (int i = 0; i < manifest->step_count; i++) {
        HeaderStep item;
        read_item(reader, TAG_STEPS, i, &item);
        manifest->steps[i] =
            (tenon_step){read_string(reader, item.layers), read_string(reader, item.algorithm), item.flops, item.bytes};
    }
}

static bool holds_initial_value(const Manifest *manifest, const tenon_port *port, int64_t offset) {
    int64_t count = 1;
    if (offset == -1)
        return true;
    for (int axis = 0; axis < port->rank; axis++)
        if (port->dims[axis].size < 0 || __builtin_mul_overflow(count, port->dims[axis].size, &count))
            return false;
    int64_t bytes = tensor_bytes(port->dtype, 1, &count);
    return offset >= 0 && bytes >= 0 && (uint64_t)offset + (uint64_t)bytes <= manifest->weight_bytes;
}

static void read_states(Reader *reader, Manifest *manifest) {
    manifest->states = allocate(reader, TAG_STATES, sizeof(HeaderState), &manifest->state_count);
    int count = manifest->state_count;
    expect(reader, count <= manifest->input_count && count <= manifest->output_count, MANIFEST_DAMAGED);
    for (int i = 0; i < count && reader->status == MANIFEST_OK; i++) {
        const tenon_port *port = &manifest->inputs[manifest->input_count - count + i];
        read_item(reader, TAG_STATES, i, &manifest->states[i]);
        expect(reader, holds_initial_value(manifest, port, manifest->states[i].initial), MANIFEST_DAMAGED);
    }
}

ManifestStatus manifest_read(Manifest *manifest, const char *header, size_t header_bytes) {
    Reader reader = {0};
    find_tables(&reader, header, header_bytes);
    read_summary(&reader, manifest);
    read_device(&reader, manifest);
    read_variants(&reader, manifest);
    read_symbols(&reader, manifest);
    read_dims(&reader, manifest);
    manifest->inputs = read_ports(&reader, manifest, TAG_INPUTS, &manifest->input_count);
    manifest->outputs = read_ports(&reader, manifest, TAG_OUTPUTS, &manifest->output_count);
    read_states(&reader, manifest);
    read_steps(&reader, manifest);
    read_extents(&reader, manifest);
    read_metadata(&reader, manifest);
    return reader.status;
}

const ModelVariant *manifest_choose_variant(Manifest *manifest, uint64_t *missing) {
    uint64_t features = cpu_features();
    *missing = 0;
    for (int i = 0; i < manifest->variant_count; i++) {
        const ModelVariant *variant = &manifest->variants[i];
        *missing = variant->features & ~features;
        if (*missing || variant->service_bytes > sizeof(AbiServices))
            continue;
        manifest->step_count = variant->step_count;
        memmove(manifest->steps, manifest->steps + variant->first_step,
                (size_t)variant->step_count * sizeof(tenon_step));
        return variant;
    }
    return NULL;
}

static void free_ports(tenon_port *ports, int count) {
    for (int i = 0; i < count; i++)
        free(ports[i].type_text);
    free(ports);
}

void manifest_free(Manifest *manifest) {
    free(manifest->variants);
    free(manifest->symbols);
    free(manifest->dims);
    free_ports(manifest->inputs, manifest->input_count);
    free_ports(manifest->outputs, manifest->output_count);
    free(manifest->states);
    free(manifest->steps);
    free(manifest->extents);
    free(manifest->metadata);
}
