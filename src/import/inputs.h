/* A graph's inputs: what the file declares, as overridden by the user. */
#ifndef TENON_IMPORT_INPUTS_H
#define TENON_IMPORT_INPUTS_H

#include "import/import.h"
#include "ir/builder.h"

/* What the user gave for `input`, or NULL. The last one given wins. */
const GivenShape *inputs_given_shape(const ImportOptions *options, const char *input);
const GivenConstant *inputs_given_constant(const ImportOptions *options, const char *input);

/* As --shape takes it: "1x3x224x224", or with commas if there is a symbol. */
const char *given_shape_text(Arena *arena, const GivenShape *shape);

/* Sets values[i] to a new parameter of the builder's region, or to a constant, for each declared input. */
MUST_CHECK Status inputs_build(Builder *builder, const DeclaredInputs *declared, const ImportOptions *options,
                               ImportNeeds *needs, Value **values);
/* After a layer has failed: if a given shape contradicts the declared one, says so in the diagnostic's help. */
void inputs_explain_failure(Context *context, const DeclaredInputs *declared, const ImportOptions *options);

/* These fail because `what` decides the graph's structure but is not known. They name, in the message and in `needs`,
 * the inputs whose values or shapes would make it known. */
void inputs_need_value(Builder *builder, ImportNeeds *needs, Value *value, const char *what);
void inputs_need_sizes(Builder *builder, ImportNeeds *needs, const Shape *sizes, const char *what);
/* Fails because the rank of the tensors in a container is not known, and asks for the inputs that would tell it. */
void inputs_need_rank(Builder *builder, ImportNeeds *needs);

#endif
