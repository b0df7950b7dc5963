/* The importer of Relay's text, and what the Python package asks about Relay. */
#ifndef TENON_IMPORT_RELAY_RELAY_H
#define TENON_IMPORT_RELAY_RELAY_H

#include "import/relay/syntax.h"

/* As import_onnx_inputs, import_onnx_weights and import_onnx. The model is @main, or the text's one expression. */
MUST_CHECK Status import_relay_inputs(Context *context, Span file, const ImportOptions *options,
                                      DeclaredInputs *inputs);
MUST_CHECK Status import_relay_weights(Context *context, Span file, const ImportOptions *options,
                                       NamedWeights *weights);
MUST_CHECK Status import_relay(Context *context, Span file, const ImportOptions *options, Graph **graph,
                               ImportNeeds *needs);

/* A type for each variable and binding that has one, as JSON: tenon/relay.h describes it. */
MUST_CHECK Status relay_infer_types(Context *context, Span file, const ImportOptions *options, Text *json);
/* Any graph as Relay's text, if its context took notes while it was imported. `constants` gets the tensors of the
 * parameters that follow its inputs: those of `weights` that it reads, and others whose names are empty. */
MUST_CHECK Status relay_raise(Context *context, const Graph *graph, const NamedWeights *weights, Text *text,
                              NamedWeights *constants);

#endif
