/* Turns a tensor in an ONNX file into a constant. */
#ifndef TENON_IMPORT_ONNX_TENSOR_H
#define TENON_IMPORT_ONNX_TENSOR_H

#include "import/onnx/model.h"
#include "layers/checks.h"

/* The files beside a model that hold its weights. */
typedef struct ExternalData {
    const char *folder;          /* NULL for a model that came from memory */
    Map files;                   /* location -> ExternalFile */
    LIST(ExternalFile *) opened; /* the same files, in order */
} ExternalData;

/* `given` is used in place of the folder's files, and may be NULL. */
ExternalData external_data_create(Arena *arena, const char *folder, const ExternalFiles *given);
/* Says that the file at `location` is not the model's, and `why`. Returns STATUS_FAILED. */
Status onnx_refuse_unrelated(Diagnostic *diagnostic, const char *location, const char *why);

/* The bytes of an external tensor, which must be `size` long. */
MUST_CHECK Status onnx_external_bytes(Builder *builder, ExternalData *external, const OnnxTensor *tensor, size_t size,
                                      Span *bytes);

/* The type that ONNX numbers `type`. If there is none it fails, naming `what`, and returns DTYPE_NONE. */
DType onnx_dtype(Builder *builder, int64_t type, const char *what);

typedef struct Stored {
    DType dtype;
    Shape shape;
    int64_t count;
    const void *data; /* strings are pointers to their text, or NULL for an empty one */
} Stored;

/* Both borrow the file's bytes wherever they are stored as an array. */
MUST_CHECK Status onnx_read_tensor(Builder *builder, ExternalData *external, const OnnxTensor *tensor, Stored *stored);
Value *onnx_constant(Builder *builder, ExternalData *external, const OnnxTensor *tensor);

#endif
