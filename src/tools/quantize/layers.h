/* The layers of an ONNX model that can be quantized, and what is known of each. */
#ifndef TENON_TOOLS_QUANTIZE_LAYERS_H
#define TENON_TOOLS_QUANTIZE_LAYERS_H

#include "driver/source.h"
#include "import/onnx/tensor.h"
#include "tools/quantize/scales.h"

typedef enum { MODE_STATIC, MODE_DYNAMIC, MODE_WEIGHTS_8, MODE_WEIGHTS_4 } Mode;

/* A tensor that layers read. */
typedef struct Activation {
    const char *name;
    bool feeds_conv;
    Distribution distribution;
    const char *largest_sample; /* the name of the sample on which it reaches its largest magnitude */
    QuantParams params;
} Activation;

typedef struct QuantLayer {
    const OnnxNode *node;
    Activation *input;
    const OnnxTensor *stored;
    QuantizedWeights weights;
    int axis;     /* the weights' output-channel axis */
    double noise; /* the relative error that rounding adds to its matmul or convolution */
    bool stays_float;
} QuantLayer;

typedef struct QuantModel {
    const tenon_source *source;
    OnnxModel onnx;
    Mode mode;
    int64_t opset;
    LIST(QuantLayer) layers;
    LIST(Activation *) activations;
    Map uses; /* by name: an int, how many inputs and outputs of any graph name the value */
} QuantModel;

/* Reads the model and rounds the weights of its layers. Everything lives in the context's arena. */
MUST_CHECK Status quant_read(Context *context, const tenon_source *source, Mode mode, QuantModel *model);
/* The model as ONNX, with the layers that do not stay float quantized. */
MUST_CHECK Status quant_write(Context *context, const QuantModel *model, Span *file);

enum { NBITS_BLOCK = 32 };

#endif
