/* Runs models on the quantizer's samples: to calibrate activations, and to measure the outputs' error. */
#ifndef TENON_TOOLS_QUANTIZE_SAMPLES_H
#define TENON_TOOLS_QUANTIZE_SAMPLES_H

#include "driver/options.h"
#include "tools/quantize/error.h"
#include "tools/quantize/layers.h"

typedef struct Sample {
    const char *name;
    tenon_tensor **inputs; /* one for each port, in its type */
} Sample;

typedef struct Samples {
    LIST(Sample) all;
    const tenon_signature *ports;
    const tenon_options *options;
    int output_count;
    const char **output_names;
    Observed **outputs; /* of the float model, by output and then by sample */
} Samples;

/* The worst output on the worst sample. The names are NULL if nothing differs. */
typedef struct WorstError {
    double error;
    const char *sample, *output;
} WorstError;

/* Runs the float model, keeping its outputs in the context's arena. With `calibrates`, it also fills the distribution
 * of each activation. */
MUST_CHECK Status samples_run_float(Context *context, Samples *samples, QuantModel *model, bool calibrates);
/* Runs the quantized model as it would now be written. Integer and boolean outputs count only if no output is a float,
 * since a tiny error can flip a label, and their error is then averaged over all samples. */
MUST_CHECK Status samples_measure_error(Context *context, const Samples *samples, const QuantModel *model,
                                        WorstError *worst);

#endif
