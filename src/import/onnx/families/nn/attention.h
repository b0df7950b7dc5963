/* What the attention operators of ONNX and of ONNX Runtime share. */
#ifndef TENON_IMPORT_ONNX_FAMILIES_NN_ATTENTION_H
#define TENON_IMPORT_ONNX_FAMILIES_NN_ATTENTION_H

#include "import/onnx/layer.h"
#include "layers/sequence/attention.h"

/* Appends the attention's key and value to the KV cache in inputs `index` and `index + 1`, if those are given, and
 * sets outputs 1 and 2 to the results. Returns the length of the past. */
Sym onnx_use_past(Layer *layer, Attention *attention, int index);

#endif
