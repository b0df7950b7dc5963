/* A loaded model, as the runtime's own files see it. */
#ifndef TENON_RUNTIME_MODEL_H
#define TENON_RUNTIME_MODEL_H

#include "platform/library.h"
#include "runtime/abi.h"
#include "runtime/block.h"
#include "runtime/device_abi.h"
#include "runtime/header.h"
#include "runtime/load/snapshot.h"
#include "tenon/runtime.h"

#include <stdatomic.h>

typedef struct ModelSymbol {
    const char *name;
    int64_t low, high, required;
} ModelSymbol;

typedef struct ModelDim {
    int64_t size; /* or -1 */
    int symbol;   /* or -1 */
    const char *text;
} ModelDim;

struct tenon_port {
    const char *name;
    char *type_text;
    tenon_kind kind;
    tenon_dtype dtype;
    int rank;
    const ModelDim *dims;
};

struct tenon_step {
    const char *layers, *algorithm;
    int64_t flops, bytes;
};

typedef struct ModelVariant {
    const char *name, *entry;
    uint64_t features, service_bytes;
    int first_step, step_count;
    const char *packings;
    uint64_t packed_bytes;
} ModelVariant;

typedef struct ModelMetadata {
    const char *key, *value;
} ModelMetadata;

/* The parsed header. Its strings point into the header. */
typedef struct Manifest {
    uint64_t weight_bytes;
    const char *producer;
    int device_kind;
    const char *device_table; /* NULL for the CPU */
    ModelVariant *variants;
    ModelSymbol *symbols;
    ModelDim *dims;
    tenon_port *inputs, *outputs; /* each ends with the model's own states */
    HeaderState *states;
    tenon_step *steps;
    ModelExtent *extents;
    ModelMetadata *metadata;
    int variant_count, symbol_count, dim_count, input_count, output_count, step_count, extent_count, metadata_count;
    int state_count;
} Manifest;

typedef enum { MANIFEST_OK, MANIFEST_DAMAGED, MANIFEST_TOO_NEW, MANIFEST_OUT_OF_MEMORY } ManifestStatus;

/* Reads the records after the HeaderStart into a zeroed manifest, which must be freed even after a failure. */
ManifestStatus manifest_read(Manifest *manifest, const char *header, size_t header_bytes);
/* Returns the first variant that can run here, and keeps only its steps. If there is none, `missing` gets the features
 * that this CPU lacks for the last, least demanding, variant. */
const ModelVariant *manifest_choose_variant(Manifest *manifest, uint64_t *missing);
void manifest_free(Manifest *manifest);

struct tenon_model {
    atomic_int references;  /* the user's, and one for each context */
    struct ReadFiles *read; /* the source files, if this process compiled it; or NULL */
    Snapshot snapshot;
    Manifest manifest;
    const ModelVariant *variant;
    Library library;
    AbiEntry entry;
    const struct RoutineRow *routines;
    const AbiDevice *device; /* NULL for the CPU */
    const char *weights;
    Block weights_copy; /* only if a tool such as strip has misaligned the weights */
    Block packed;
};

/* Adds a reference, which tenon_model_free drops. */
static inline tenon_model *model_retain(const tenon_model *model) {
    tenon_model *retained = (tenon_model *)model;
    atomic_fetch_add(&retained->references, 1);
    return retained;
}

static inline bool is_index(int index, int count) {
    return index >= 0 && index < count;
}

#endif
