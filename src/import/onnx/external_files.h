/* The files of external data that an ONNX model names, and whether they are really its own. */
#ifndef TENON_IMPORT_ONNX_EXTERNAL_FILES_H
#define TENON_IMPORT_ONNX_EXTERNAL_FILES_H

#include "import/onnx/tensor.h"

/* Lists each location once. The list is empty if `file` is not an ONNX model. */
OnnxNames onnx_external_locations(Context *context, Span file);
/* Reads every external tensor, which lists its file in `external`. It goes on after a failure. */
MUST_CHECK Status onnx_open_external(Context *context, Span file, ExternalData *external);
/* Fails if the file cannot hold the weights of the model called `model`. If that is only doubtful, sets
 * `*is_doubtful`. */
MUST_CHECK Status onnx_check_external(Diagnostic *diagnostic, const char *model, const ExternalFile *file,
                                      bool *is_doubtful);

#endif
