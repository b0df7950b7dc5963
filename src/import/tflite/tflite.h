/* Imports TensorFlow Lite (LiteRT) files. */
#ifndef TENON_IMPORT_TFLITE_TFLITE_H
#define TENON_IMPORT_TFLITE_TFLITE_H

#include "import/import.h"

bool is_tflite(Span file);
/* As import_onnx, import_onnx_inputs and import_onnx_weights. */
MUST_CHECK Status import_tflite(Context *context, Span file, const ImportOptions *options, Graph **graph,
                                ImportNeeds *needs);
MUST_CHECK Status import_tflite_inputs(Context *context, Span file, const ImportOptions *options,
                                       DeclaredInputs *inputs);
MUST_CHECK Status import_tflite_weights(Context *context, Span file, const ImportOptions *options,
                                        NamedWeights *weights);

#endif
