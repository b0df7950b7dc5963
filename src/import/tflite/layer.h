/* One TFLite operator while it is translated: its inputs and its options.
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value. */
#ifndef TENON_IMPORT_TFLITE_LAYER_H
#define TENON_IMPORT_TFLITE_LAYER_H

#include "import/attributes.h"
#include "import/tflite/importer.h"
#include "import/tflite/operators.h"
#include "layers/rearrange.h"

struct TfliteLayer {
    Builder *builder;
    TfliteScope *scope;
    const TfliteOperator *op;
    const void *detail; /* of the operator's row */
    Value **inputs;     /* NULL for those that are absent, up to the row's maximum */
    int input_count;
    ValueList later_outputs;
};

/* An operator has no name, so it goes by that of its first output. */
const Location *tflite_location(Arena *arena, const TfliteOperator *op);

/* Options, by their slots. Enums are flags here, since both are bytes. */
int64_t tflite_int(TfliteLayer *layer, int slot, int64_t otherwise);
int tflite_flag(TfliteLayer *layer, int slot);
double tflite_float(TfliteLayer *layer, int slot);
/* An int from 1 up. */
int64_t tflite_count(TfliteLayer *layer, int slot, const char *name, int64_t otherwise);
/* Applies an ActivationFunctionType. */
Value *tflite_activate(Builder *builder, Value *x, int activation);

/* The integers in an input, of which there are at most `most`. */
typedef struct TfliteSizes {
    int count;
    const Sym *at;
} TfliteSizes;

TfliteSizes tflite_sizes(TfliteLayer *layer, int index, int most, const char *what);
/* The same for exactly `count`; NULL after a failure. */
const Sym *tflite_sizes_exactly(TfliteLayer *layer, int index, int count, const char *what);
Shape tflite_shape(TfliteLayer *layer, int index, const char *what);
/* Those that must be known while compiling. */
Ints tflite_ints(TfliteLayer *layer, int index, const char *what);
int tflite_axis(TfliteLayer *layer, int index, int rank);
/* An input of integers, as int64. */
Value *tflite_indices(TfliteLayer *layer, int index);

/* The declared type of an output. */
DType tflite_output_type(TfliteLayer *layer, int index);
/* Adds an output after the first. */
void tflite_yield(TfliteLayer *layer, Value *value);
/* Yields all but the first, which it returns. */
Value *tflite_yield_all(TfliteLayer *layer, Value *const *values, int count);

/* In quantization.c. The first two leave a tensor that is not quantized as it is. */
Value *tflite_dequantize(Builder *builder, Value *stored, const TfliteTensor *tensor);
Value *tflite_quantize(Builder *builder, Value *real, const TfliteTensor *tensor);
/* Whether the integers of `from` can be copied to `to`. */
bool tflite_is_quantized_alike(const TfliteTensor *from, const TfliteTensor *to);

#endif
