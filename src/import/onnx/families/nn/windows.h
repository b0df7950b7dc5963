/* Reads the attributes of ONNX's sliding windows, for the families that have them. */
#ifndef TENON_IMPORT_ONNX_FAMILIES_NN_WINDOWS_H
#define TENON_IMPORT_ONNX_FAMILIES_NN_WINDOWS_H

#include "import/onnx/layer.h"
#include "layers/spatial/sliding.h"

/* A convolution of the layer's first input, with the layer's attributes. */
Convolution onnx_read_convolution(Layer *layer, Value *weights, Value *bias);

#endif
