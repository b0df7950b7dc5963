/* Runs models on the quantizer's samples: to see what their tensors hold, and how far their outputs move. */
#ifndef TENON_DRIVER_QUANTIZE_SAMPLES_H
#define TENON_DRIVER_QUANTIZE_SAMPLES_H

#include "driver/options.h"
#include "driver/quantize/layers.h"

typedef struct Sample {
    const char *name;
    tenon_tensor **inputs; /* one for each port, in its type */
    Span *outputs;         /* of the float model; empty where they are not float32 */
} Sample;

typedef struct Samples {
    LIST(Sample) all;
    const tenon_signature *ports;
    const tenon_options *options;
    int output_count;
} Samples;

/* Runs the float model, keeping its outputs in the context's arena. With `watches`, it also fills the distribution of
 * each activation. */
MUST_CHECK Status samples_survey(Context *context, Samples *samples, QuantModel *model, bool watches);
/* The largest relative L2 error of any output of the model as it would now be written, over all samples together. */
MUST_CHECK Status samples_error(Context *context, const Samples *samples, const QuantModel *model, double *error);

#endif
