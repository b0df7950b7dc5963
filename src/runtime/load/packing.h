/* Making the weights that are packed at load. */
#ifndef TENON_RUNTIME_LOAD_PACKING_H
#define TENON_RUNTIME_LOAD_PACKING_H

#include "runtime/model.h"

#include <stdlib.h>

/* Its sources must be in memory. Returns false if memory has run out. */
static inline bool packing_run(tenon_model *model, const AbiPacking *packing) {
    void **buffers = (void **)calloc((size_t)packing->buffer_count, sizeof *buffers);
    if (!buffers || !block_reserve(&model->packed, (int64_t)model->variant->packed_bytes, false)) {
        free((void *)buffers);
        return false;
    }
    for (int64_t i = 0; i < packing->buffer_count; i++) {
        const AbiWeight *weight = &packing->buffers[i];
        buffers[i] = (weight->is_packed ? model->packed.data : (char *)model->weights) + weight->offset;
    }
    for (int64_t task = 0; task < packing->count; task++)
        packing->task(&(AbiLaunch){.buffers = buffers}, task, NULL);
    free((void *)buffers);
    return true;
}

#endif
