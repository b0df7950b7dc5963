/* Finds the place of a compiled model in the cache. */
#include "artifact/cache.h"
#include "driver/call.h"
#include "driver/pipeline.h"

typedef struct Lookup {
    const tenon_options *options;
    const char *key;
    char **path;
} Lookup;

static Status find_path(Context *context, void *data) {
    const Lookup *lookup = data;
    Target target;
    TRY(pipeline_target(context, lookup->options, &target));
    const uint64_t features[] = {target.features, target.dot_features, target.has_vnni};
    Sha256 hash = sha256_begin();
    sha256_add_string(&hash, TENON_VERSION);
    sha256_add_string(&hash, target.name);
    sha256_add(&hash, features, sizeof features);
    sha256_add_string(&hash, lookup->key);
    Digest digest = sha256_end(&hash);
    const char *path = cache_model_path(context->arena, &digest);
    Text text = {.arena = context->arena};
    text_put(&text, path ? path : "");
    return hand_over_text(context, &text, lookup->path);
}

tenon_status tenon_cache_path(const tenon_options *options, const char *key, char **path, tenon_error **error) {
    if (!key || !path)
        return error_null_argument(error, __func__);
    return call_guarded(find_path, &(Lookup){options_or_default(options), key, path}, NULL, error);
}
