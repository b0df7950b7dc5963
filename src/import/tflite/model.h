/* A TFLite file, decoded. Every index in it has been checked. */
#ifndef TENON_IMPORT_TFLITE_MODEL_H
#define TENON_IMPORT_TFLITE_MODEL_H

#include "import/tflite/flatbuffer.h"
#include "ir/builder.h"

/* A real value is (quantized - zero point) * scale. With several scales, they run along `axis`. */
typedef struct TfliteQuantization {
    FlatVector scales, zeros; /* no scales if the tensor is not quantized */
    int axis;
} TfliteQuantization;

typedef struct TfliteTensor {
    const char *name;    /* unique within its subgraph */
    int index;           /* there */
    DType dtype;         /* DTYPE_NONE for a resource, and for a type that Tenon lacks */
    const char *refusal; /* if set, what makes it unusable: "holds strings" */
    Ints shape;
    FlatVector signature; /* its shape, with -1 on dynamic axes; or empty */
    TfliteQuantization quantization;
    Span data;          /* as stored */
    FlatTable sparsity; /* if it is present, `data` has only some elements */
    const void *dense;  /* all of them, once they have been asked for */
    bool is_variable;
} TfliteTensor;

typedef LIST(TfliteTensor *) TfliteTensors;

typedef struct TfliteOperator {
    const char *name; /* "CONV_2D", or a custom operator's own */
    const struct TfliteRow *row;
    TfliteTensors inputs, outputs; /* an optional input that is left out is NULL */
    FlatTable options;
    Span custom_options;
} TfliteOperator;

typedef struct TfliteSubgraph {
    TfliteTensors tensors, inputs, outputs;
    LIST(TfliteOperator) operators;
    bool is_reached; /* from the entry */
} TfliteSubgraph;

typedef struct TfliteModel {
    FlatFile file;
    LIST(TfliteSubgraph) subgraphs;
    TfliteSubgraph *entry;
    const char **input_names, **output_names; /* of the entry */
} TfliteModel;

/* The entry is that of `signature`, whose names it then has. If that is NULL, the file must have no more than one. */
MUST_CHECK Status tflite_read_model(Context *context, Span file, const char *name, const char *signature,
                                    TfliteModel *model);
MUST_CHECK Status tflite_refuse_damaged(Context *context, const char *name);

bool tflite_is_constant(const TfliteTensor *tensor);
/* The elements of a constant, in row-major order; or NULL, with the tensor's refusal set. In elements.c. */
const void *tflite_elements(Arena *arena, TfliteTensor *tensor);

#endif
