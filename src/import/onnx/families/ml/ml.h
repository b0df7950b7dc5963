/* What the operators of ai.onnx.ml share. */
#ifndef TENON_IMPORT_ONNX_FAMILIES_ML_ML_H
#define TENON_IMPORT_ONNX_FAMILIES_ML_ML_H

#include "import/onnx/layer.h"

/* An attribute that must be present, as a constant list of strings, int64s or float32s. */
Value *ml_list(Layer *layer, const char *name, OnnxAttributeType type);
/* The same for a tensor, which is flattened. */
Value *ml_tensor(Layer *layer, const char *name);
/* Floats under `name`, or a tensor under NAME_as_tensor; NULL if neither is present, or they are empty. */
Value *ml_reals(Layer *layer, const char *name);

/* The first input as [rows, features] of float32, or of float64 if it is that. */
Value *ml_rows(Layer *layer);

typedef enum { POST_NONE, POST_SOFTMAX, POST_LOGISTIC, POST_SOFTMAX_ZERO } PostTransform;

/* The attribute "post_transform", as a string. */
PostTransform ml_read_transform(Layer *layer);
Value *ml_transform(Builder *builder, Value *scores, PostTransform transform);

/* The labels of the classes: strings, or else the integers under `integers_name`. */
Value *ml_labels(Layer *layer, const char *integers_name);
/* Returns the label of each row's highest score, and makes the transformed scores the second output. One column of
 * scores for two labels is the second's: a probability if `is_probability`, and otherwise a margin. */
Value *ml_classify(Layer *layer, Value *scores, Value *labels, bool is_probability);

#endif
