/* Opening the one model of a WebAssembly module. This stands in for the loader of artifacts. */
#include "runtime/wasm/module.h"

#include "runtime/error.h"
#include "runtime/load/checksum.h"
#include "runtime/load/packing.h"

#include <string.h>

void *tenon_wasm_reserve(int slot, int64_t bytes) {
    static Block table;
    static int count;
    if (!block_reserve(&table, (slot + 1) * (int64_t)sizeof(Block), true))
        return NULL;
    Block *blocks = (Block *)table.data;
    while (count <= slot)
        blocks[count++] = (Block){0};
    return block_reserve(&blocks[slot], bytes, false) ? blocks[slot].data : NULL;
}

static bool is_intact(const Manifest *manifest, const char *weights, size_t bytes) {
    bool matches = manifest->weight_bytes == bytes;
    for (const ModelExtent *at = manifest->extents; matches && at < manifest->extents + manifest->extent_count; at++)
        matches = weights_checksum(weights + at->offset, (size_t)at->bytes) == at->checksum;
    return matches;
}

static ManifestStatus read_header(Manifest *manifest, const char *header, size_t bytes) {
    HeaderStart start;
    if (bytes < sizeof start)
        return MANIFEST_DAMAGED;
    memcpy(&start, header, sizeof start);
    return start.checksum == header_checksum(header, bytes) ? manifest_read(manifest, header, bytes) : MANIFEST_DAMAGED;
}

tenon_status tenon_wasm_open(const char *header, size_t header_bytes, const char *weights, size_t weight_bytes,
                             tenon_model **opened, tenon_error **error) {
    static tenon_model model;
    ManifestStatus status = read_header(&model.manifest, header, header_bytes);
    if (status == MANIFEST_OUT_OF_MEMORY)
        return error_out_of_memory(error);
    if (status != MANIFEST_OK || !is_intact(&model.manifest, weights, weight_bytes))
        return error_format(error, "damaged-artifact", "copy or compile it again", "the model's file is damaged");
    model.variant = model.manifest.variants;
    model.entry = tenon_wasm_program.entry;
    model.routines = tenon_wasm_program.routines;
    model.weights = weights;
    for (const AbiPacking *packing = tenon_wasm_program.packings; packing && packing->task; packing++)
        if (!packing_run(&model, packing))
            return error_out_of_memory(error);
    *opened = &model;
    return TENON_OK;
}

/* The model lasts as long as the instance does. */
void tenon_model_free(tenon_model *model) {
    (void)model;
}
