/* Reads quantized operands, for ONNX Runtime's operators. */
#ifndef TENON_IMPORT_ONNX_FAMILIES_MICROSOFT_QUANTIZED_H
#define TENON_IMPORT_ONNX_FAMILIES_MICROSOFT_QUANTIZED_H

#include "import/onnx/layer.h"

/* Where a quantized tensor and its parameters are among a layer's inputs. The zero point may be left out. */
typedef struct QuantizedInput {
    int values, scale, zero;
    int axis; /* that a list of parameters runs along, counted from the end: -1 is the last */
} QuantizedInput;

/* The dequantized tensor, in float32. */
Value *onnx_dequantize_input(Layer *layer, QuantizedInput input);
/* `y` plus any bias at input `index`, as `dtype`. */
Value *onnx_add_bias(Layer *layer, Value *y, int index, DType dtype);

#endif
