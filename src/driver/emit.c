/* The entry point that writes a model as C source. */
#include "artifact/emit/emit.h"

#include "artifact/emit/microcontroller.h"
#include "driver/call.h"
#include "driver/pipeline.h"

typedef struct Request {
    const tenon_source *source;
    const tenon_options *options;
    const char *folder, *name;
    tenon_footprint *footprint;
} Request;

static Status emit(Context *context, void *data) {
    const Request *request = data;
    Program program = {0};
    TRY(emit_check_name(&context->diagnostic, request->name));
    tenon_options options = *request->options;
    options.weight_form = options.weight_form == WEIGHTS_PREPACKED ? WEIGHTS_PREPACKED : WEIGHTS_LINKED;
    TRY(pipeline_make_variants(context, request->source, &options, &(ImportNeeds){0}, &program));
    TRY(emit_folder(context, &program, request->folder, request->name));
    *request->footprint =
        program.target->system == SYSTEM_NONE ? microcontroller_footprint(&program) : (tenon_footprint){0};
    return STATUS_OK;
}

tenon_status tenon_source_emit_c(const tenon_source *source, const tenon_options *options, const char *folder,
                                 const char *name, tenon_error **error) {
    if (!source || !folder)
        return error_null_argument(error, __func__);
    return tenon_source_emit_c_measured(source, options, folder, name, &(tenon_footprint){0}, error);
}

tenon_status tenon_source_emit_c_measured(const tenon_source *source, const tenon_options *options, const char *folder,
                                          const char *name, tenon_footprint *footprint, tenon_error **error) {
    if (!source || !folder || !footprint)
        return error_null_argument(error, __func__);
    return call_guarded(emit, &(Request){source, options_or_default(options), folder, name ? name : "model", footprint},
                        NULL, error);
}
