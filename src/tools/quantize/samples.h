/* Runs models on the quantizer's samples: to see what their tensors hold, and how far their outputs move. */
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
    Answer **answers; /* of the float model, by output and then by sample */
} Samples;

/* The worst output on the worst sample. The names are NULL if nothing differs. */
typedef struct Verdict {
    double error;
    const char *sample, *output;
} Verdict;

/* Runs the float model, keeping its outputs in the context's arena. With `watches`, it also fills the distribution of
 * each activation. */
MUST_CHECK Status samples_survey(Context *context, Samples *samples, QuantModel *model, bool watches);
/* Runs the model as it would now be written. Outputs that are not floats are judged only if there are no others, since
 * a label flips at the least error; and over all samples together. */
MUST_CHECK Status samples_judge(Context *context, const Samples *samples, const QuantModel *model, Verdict *verdict);

#endif
