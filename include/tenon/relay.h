/* What a front end for Relay asks of the compiler. To compile Relay's text, open it as any other source.
 *
 * Texts are freed with tenon_text_free. Lists of tensors are freed with tenon_weights_free, and borrow from the
 * source. `options` may be NULL. */
#ifndef TENON_RELAY_H
#define TENON_RELAY_H

#include "tenon/compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A line for each operator: its family, its name, and its parameters with any defaults. `%data` is an operand and
 * `axis` an attribute. `?shape` is an attribute, but an operand in the form whose name starts with "dyn.". */
TENON_API tenon_status tenon_relay_operators(char **text, tenon_error **error);

/* The tree of the source's text, as a JSON list of nodes whose last is the root. A node is [kind, text, element type,
 * parts], and its parts are the places of earlier nodes. `tensors` gets the metadata's constants, in the order of
 * their nodes, or none if the text has no metadata. */
TENON_API tenon_status tenon_relay_parse(const tenon_source *source, char **json, tenon_weights **tensors,
                                         tenon_error **error);

/* The type of each variable and binding, as a JSON object by name: [element type, sizes...] for a tensor,
 * [null, fields...] for a tuple, and null for anything else. A size is text, such as "2*n". */
TENON_API tenon_status tenon_relay_infer_types(const tenon_source *source, const tenon_options *options, char **json,
                                               tenon_error **error);

/* Those outputs of any source that are known without running it, by name. */
TENON_API tenon_status tenon_relay_fold(const tenon_source *source, const tenon_options *options,
                                        tenon_weights **tensors, tenon_error **error);

/* Any source as Relay's text. The parameters of @main are its inputs, and then `tensors`: its named weights, and
 * constants whose names are empty. */
TENON_API tenon_status tenon_relay_raise(const tenon_source *source, const tenon_options *options, char **text,
                                         tenon_weights **tensors, tenon_error **error);

#ifdef __cplusplus
}
#endif

#endif
