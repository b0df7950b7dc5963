/* An exported program in a .pt2 archive, and how to read its JSON.
 *
 * The JSON readers take NULL and values of the wrong kind, and give NULL or 0. So a path into a damaged file can be
 * followed to its end, and checked once. */
#ifndef TENON_IMPORT_TORCH_PROGRAM_H
#define TENON_IMPORT_TORCH_PROGRAM_H

#include "import/json.h"
#include "import/torch/archive.h"
#include "ir/builder.h"

typedef struct Program {
    Archive *archive;
    json_t *root, *module, *graph;
    json_t *weights, *constants; /* where each tensor is stored, by its qualified name */
} Program;

/* Refuses PyTorch's other archives, each with what it is and how to export the model. */
MUST_CHECK Status program_open(Context *context, Span file, const char *name, Program *program);

/* One of the schema's unions, which is an object with one key. Anything else has the tag "". */
typedef struct Tagged {
    const char *tag;
    json_t *body;
} Tagged;

Tagged program_union(json_t *object);
/* The string under `key`, or "". */
const char *program_text(const json_t *object, const char *key);
/* The name of the tensor or the number that an argument refers to, or NULL for any other argument. */
const char *program_reference(json_t *argument);
bool program_is_complex(const json_t *description);
/* The name of the element type that the schema numbers `code`, or NULL for one that Tenon lacks. */
const char *program_type_name(int64_t code);
/* The element type in a tensor's description, or that of a complex one's parts. It fails for one that Tenon lacks;
 * `what` names the tensor. */
DType program_dtype(Builder *builder, const json_t *description, const char *what);
/* A size or a stride as it was for the example inputs, or -1 if it depends on their values. */
int64_t program_example_size(json_t *size);
/* Whether the described tensor was contiguous and row-major for the example inputs. */
bool program_is_contiguous(const json_t *description);
/* Whether two of its elements may share memory. A dynamic size counts as at least 2. */
bool program_may_overlap(const json_t *description);

/* The name of the storage that the stored tensor `name` is a view of. */
const char *program_storage_name(const Program *program, const char *name);
/* The stored tensor `name`, as a constant, with the elements `replacement` unless that is NULL. Of a complex one it is
 * the real part, and `imaginary` is set. */
Value *program_weight(Builder *builder, const Program *program, const char *name, const void *replacement,
                      Value **imaginary);

#endif
