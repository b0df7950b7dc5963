/* Opening and freeing a model that is linked into the program. This stands in for the loader of artifacts. */
#include "runtime/standalone/linked.h"

#include "platform/cpu.h"
#include "runtime/error.h"
#include "runtime/model.h"

#include <stdlib.h>
#include <string.h>

static tenon_status refuse_mixed(const LinkedModel *linked, tenon_error **error) {
    return error_format(error, "damaged-artifact", "emit the model again, and rebuild all of its files",
                        "the weights of '%s' are damaged, or do not belong to its code", linked->name);
}

static tenon_status open_linked(const LinkedModel *linked, tenon_model *model, tenon_error **error) {
    const char *header = linked->weights + linked->weight_bytes;
    if (!linked_is_whole(linked) || memcmp(header, HEADER_MAGIC, sizeof HEADER_MAGIC - 1))
        return refuse_mixed(linked, error);
    ManifestStatus status = manifest_read(&model->manifest, header, (size_t)linked->header_bytes);
    if (status == MANIFEST_OUT_OF_MEMORY)
        return error_out_of_memory(error);
    if (status != MANIFEST_OK || model->manifest.variant_count != linked->variant_count)
        return refuse_mixed(linked, error);
    uint64_t missing;
    model->variant = manifest_choose_variant(&model->manifest, &missing);
    if (!model->variant) {
        const char *feature = cpu_feature_name(missing & -missing);
        if (!feature)
            return refuse_mixed(linked, error);
        return error_format(error, "unsupported-cpu", "emit it again with a --target that this CPU supports",
                            "'%s' needs %s, which this CPU lacks", linked->name, feature);
    }
    model->entry = linked->variants[model->variant - model->manifest.variants].entry;
    model->weights = linked->weights;
    model->routines = linked->routines;
    return TENON_OK;
}

tenon_status tenon_linked_open(const LinkedModel *linked, tenon_model **model, tenon_error **error) {
    if (!model)
        return error_null_argument(error, __func__);
    *model = calloc(1, sizeof **model);
    if (!*model)
        return error_out_of_memory(error);
    atomic_init(&(*model)->references, 1);
    if (open_linked(linked, *model, error) == TENON_OK)
        return TENON_OK;
    tenon_model_free(*model);
    *model = NULL;
    return TENON_FAILED;
}

void tenon_model_free(tenon_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    manifest_free(&model->manifest);
    free(model);
}
