/* An ONNX model's initializers as named weights. */
#ifndef TENON_IMPORT_ONNX_INITIALIZERS_H
#define TENON_IMPORT_ONNX_INITIALIZERS_H

#include "import/onnx/model.h"

/* Puts `options->replacements` into a graph that has just been decoded. */
void onnx_replace_initializers(Arena *arena, OnnxGraph *graph, const ImportOptions *options);

#endif
