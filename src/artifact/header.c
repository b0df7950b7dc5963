/* Writes the header of a program's artifact, in the layout of runtime/header.h. */
#include "artifact/header.h"

#include "artifact/variants.h"
#include "codegen/gpu_units.h"
#include "passes/analysis/input_sizes.h"
#include "runtime/abi.h"
#include "runtime/header.h"
#include "tenon/runtime.h"

#include <string.h>

typedef struct Writer {
    Arena *arena;
    Text tables[TAG_END];
    Map symbols; /* from a Sym to its index */
    const Graph *graph;
} Writer;

static const uint32_t item_bytes[TAG_END] = HEADER_ITEM_BYTES;

static uint32_t item_count(const Writer *writer, HeaderTag tag) {
    return (uint32_t)(writer->tables[tag].length / item_bytes[tag]);
}

static void add_item(Writer *writer, HeaderTag tag, const void *item) {
    text_append(&writer->tables[tag], item, item_bytes[tag]);
}

/* Call it at most once in an initializer, because C does not specify the order in which one is evaluated. */
static HeaderString add_string(Writer *writer, const char *string) {
    HeaderString offset = item_count(writer, TAG_STRINGS);
    string = string ? string : "";
    text_append(&writer->tables[TAG_STRINGS], string, strlen(string) + 1);
    return offset;
}

static int64_t symbol_index(Writer *writer, Sym symbol) {
    uint32_t *index = map_get_pointer(&writer->symbols, symbol);
    if (!index) {
        index = ARENA_NEW(writer->arena, uint32_t);
        *index = item_count(writer, TAG_SYMBOLS);
        map_put_pointer(&writer->symbols, symbol, index);
        add_item(writer, TAG_SYMBOLS,
                 &(HeaderSymbol){add_string(writer, symbol->name), symbol->low, symbol->high,
                                 input_size_required(writer->graph, symbol)});
    }
    return *index;
}

static void add_port(Writer *writer, HeaderTag tag, const char *name, const Value *value) {
    add_item(writer, tag,
             &(HeaderPort){add_string(writer, name), TENON_KIND_TENSOR + value->kind, value->dtype,
                           item_count(writer, TAG_DIMS),
                           value->shape.rank < 0 ? HEADER_ANY_RANK : (uint32_t)value->shape.rank});
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Sym size = value->shape.dims[axis];
        int64_t symbol = tag == TAG_INPUTS && !sym_is_const(size) ? symbol_index(writer, size) : -1;
        add_item(writer, TAG_DIMS,
                 &(HeaderDim){sym_is_const(size) ? size->value : -1, symbol, add_string(writer, size_text(size))});
    }
}

static void add_signature(Writer *writer, const Graph *graph) {
    const Region *body = graph->body;
    for (int i = 0; i < body->parameters.count; i++)
        add_port(writer, TAG_INPUTS, body->parameters.at[i]->name, body->parameters.at[i]);
    for (int i = 0; i < body->results.count; i++)
        add_port(writer, TAG_OUTPUTS, graph->output_names.at[i], body->results.at[i]);
}

static void add_step(Writer *writer, const Step *step) {
    HeaderString layers = add_string(writer, step->layers);
    add_item(writer, TAG_STEPS, &(HeaderStep){layers, add_string(writer, step->algorithm), step->flops, step->bytes});
}

/* Adds the better variants first, and then this one. */
static void add_variant(Writer *writer, const Program *program) {
    if (program->better)
        add_variant(writer, program->better);
    HeaderString name = add_string(writer, program->target->name);
    HeaderString packings =
        add_string(writer, program->packings.count ? variant_packings(writer->arena, program) : NULL);
    add_item(writer, TAG_VARIANTS,
             &(HeaderVariant){name, add_string(writer, variant_entry(writer->arena, program)),
                              variant_features(program), sizeof(AbiServices), item_count(writer, TAG_STEPS),
                              (uint32_t)program->steps.count, packings, (uint64_t)program->packed_bytes});
    for (int i = 0; i < program->steps.count; i++)
        add_step(writer, &program->steps.at[i]);
}

static bool has_record(const Writer *writer, HeaderTag tag) {
    bool is_optional = tag == TAG_DEVICE || tag == TAG_METADATA || tag == TAG_STATES;
    return item_bytes[tag] && (!is_optional || item_count(writer, tag));
}

static void put_record(Text *header, const Writer *writer, HeaderTag tag) {
    static const char padding[HEADER_ALIGNMENT] = {0};
    HeaderRecord record = {tag, tag != TAG_METADATA, item_count(writer, tag), item_bytes[tag]};
    text_append(header, (const char *)&record, sizeof record);
    text_append(header, text_string(&writer->tables[tag]), writer->tables[tag].length);
    text_append(header, padding, -header->length % HEADER_ALIGNMENT);
}

Text header_write(Arena *arena, const Program *program, WeightExtents extents) {
    Writer writer = {.arena = arena, .symbols = {.arena = arena}, .graph = program->graph};
    for (int tag = 0; tag < TAG_END; tag++)
        writer.tables[tag].arena = arena;
    add_item(&writer, TAG_SUMMARY,
             &(HeaderSummary){(uint64_t)program->weight_bytes, add_string(&writer, "tenon " TENON_VERSION)});
    add_variant(&writer, program);
    add_signature(&writer, program->graph);
    for (int i = 0; i < program->initial_states.count; i++)
        add_item(&writer, TAG_STATES, &(HeaderState){program->initial_states.at[i]});
    for (int i = 0; i < extents.count; i++)
        add_item(&writer, TAG_EXTENTS, &extents.at[i]);
    for (int i = 0; i < program->metadata.count; i++) {
        HeaderString key = add_string(&writer, program->metadata.at[i].key);
        add_item(&writer, TAG_METADATA, &(HeaderMetadata){key, add_string(&writer, program->metadata.at[i].value)});
    }
    const Gpu *gpu = program->target->gpu;
    if (gpu)
        add_item(&writer, TAG_DEVICE,
                 &(HeaderDevice){gpu->architecture ? TENON_DEVICE_CUDA : TENON_DEVICE_OPENCL,
                                 add_string(&writer, PROGRAM_DEVICE_TABLE)});

    Text header = {.arena = arena};
    HeaderStart start = {.version = HEADER_VERSION};
    memcpy(start.magic, HEADER_MAGIC, sizeof start.magic);
    text_append(&header, (const char *)&start, sizeof start);
    for (HeaderTag tag = TAG_NONE + 1; tag < TAG_END; tag++)
        if (has_record(&writer, tag))
            put_record(&header, &writer, tag);
    return header;
}
