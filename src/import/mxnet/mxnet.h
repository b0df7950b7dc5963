/* The MXNet importer: a graph in NAME-symbol.json, with its weights in a .params file. */
#ifndef TENON_IMPORT_MXNET_MXNET_H
#define TENON_IMPORT_MXNET_MXNET_H

#include "import/import.h"

enum { MXNET_PARAMS_MAGIC = 0x112 }; /* the first 64 bits of a .params file */

/* As their counterparts for ONNX. The graph borrows weights from `options->params`. */
MUST_CHECK Status import_mxnet(Context *context, Span file, const ImportOptions *options, Graph **graph,
                               ImportNeeds *needs);
MUST_CHECK Status import_mxnet_inputs(Context *context, Span file, const ImportOptions *options,
                                      DeclaredInputs *inputs);
MUST_CHECK Status import_mxnet_weights(Context *context, Span file, const ImportOptions *options,
                                       NamedWeights *weights);

/* The NAME of a path that ends with NAME-symbol.json or NAME.json, with its folder. */
const char *mxnet_prefix(Arena *arena, const char *path);
/* The path of the last epoch's NAME-NNNN.params beside the graph, or else of NAME.params; NULL if there is neither.
 * `choices` counts the files that were candidates. */
const char *mxnet_find_params(Arena *arena, const char *path, int *choices);

#endif
