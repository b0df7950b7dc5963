/* The layers of a model that can be quantized, and what is known of each. */
#ifndef TENON_TOOLS_QUANTIZE_LAYERS_H
#define TENON_TOOLS_QUANTIZE_LAYERS_H

#include "driver/options.h"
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
    const char *name, *op;
    int number; /* in the model's order */
    Activation *input;
    QuantizedWeights weights;
    double noise; /* the relative error that rounding adds to its matmul or convolution */
    bool stays_float;
    /* Of an ONNX model. */
    const OnnxNode *node;
    const OnnxTensor *stored;
    int axis; /* the weights' output-channel axis */
} QuantLayer;

typedef struct QuantModel {
    const tenon_source *source;
    const tenon_options *options;
    Mode mode;
    bool is_onnx; /* and is written as ONNX; any other model becomes IR text */
    LIST(QuantLayer) layers;
    LIST(Activation *) activations;
    /* Of an ONNX model. */
    OnnxModel onnx;
    int64_t opset;
    Map uses; /* by name: an int, how many inputs and outputs of any graph name the value */
} QuantModel;

/* These find the model's layers and round their weights. Everything lives in the context's arena. */
MUST_CHECK Status quant_read_onnx(Context *context, QuantModel *model);
MUST_CHECK Status quant_read_ir(Context *context, QuantModel *model);
/* These write the model, with the layers that do not stay float quantized. */
MUST_CHECK Status quant_write_onnx(Context *context, const QuantModel *model, Span *file);
MUST_CHECK Status quant_write_ir(Context *context, const QuantModel *model, Span *file);
/* The float model, with a further output for each activation. */
MUST_CHECK Status quant_write_observed_ir(Context *context, const QuantModel *model, Span *file);

static inline Status quant_write(Context *context, const QuantModel *model, Span *file) {
    return (model->is_onnx ? quant_write_onnx : quant_write_ir)(context, model, file);
}

/* A convolution with fewer input channels, such as RGB, loses the most accuracy. */
enum { MIN_CONV_CHANNELS = 8 };

#endif
