/* Importers: each translates a model file to the graph IR. */
#ifndef TENON_IMPORT_IMPORT_H
#define TENON_IMPORT_IMPORT_H

#include "base/file.h"
#include "ops/custom/custom.h"

/* A dimension given by the user: the symbol `name`, or else `size`. */
typedef struct GivenDim {
    const char *name;
    int64_t size;
} GivenDim;

/* Overrides the shape that the file declares for an input. */
typedef struct GivenShape {
    const char *input;
    int rank;
    GivenDim dims[MAX_RANK];
} GivenShape;

/* Makes an input a constant. The elements are converted to the input's type; with rank -1, `count` elements take the
 * input's declared shape. */
typedef struct GivenConstant {
    const char *input;
    DType dtype;
    int rank;
    int64_t dims[MAX_RANK];
    int64_t count;
    const void *data;
} GivenConstant;
typedef LIST(GivenConstant) GivenConstants;

/* A weight that the user can read and replace. */
typedef struct NamedWeight {
    GivenConstant value; /* its `input` is the name */
    const char *owner;   /* the first of the names that are tied to one tensor */
} NamedWeight;
typedef LIST(NamedWeight) NamedWeights;

/* A change to try out on `tensor`: a transpose if `permutation` has entries, and otherwise a cast. */
typedef struct TrialEdit {
    const char *layer; /* the layer that reads the changed tensor, or NULL for every layer */
    const char *tensor;
    DType dtype;
    Ints permutation;
} TrialEdit;

/* The weights of a format that keeps them in a file of their own. */
typedef struct GivenParams {
    const char *path; /* for messages; NULL if none were given or found */
    Span contents;
} GivenParams;

/* A file of an ONNX model's external data. */
typedef struct ExternalFile {
    const char *location; /* as the model gives it */
    const char *name;     /* of the file that this leads to, without its folder */
    Span contents;
    bool ends_with_tensor; /* whether a tensor read so far ends where the file does */
} ExternalFile;
typedef LIST(ExternalFile) ExternalFiles;

typedef struct ImportOptions {
    const char *name;       /* of the model, for messages */
    const char *folder;     /* where external data is; NULL for a model that came from memory */
    bool is_file;           /* `name` is a path, which ends with the name of a file in `folder` */
    ExternalFiles external; /* external data that is in memory, and so is not looked for in the folder */
    GivenParams params;
    const char *signature; /* of a TFLite model; or NULL */
    LIST(GivenShape) shapes;
    GivenConstants constants;
    GivenConstants weights;   /* to take the place of the file's */
    Map replacements;         /* their elements by name, once import_model has checked them */
    bool is_trial;            /* only success matters, so a failure is not explained */
    const TrialEdit *edit;    /* or NULL */
    GivenOperators operators; /* a later one replaces an earlier one, or one of Tenon's, of the same name */
} ImportOptions;

/* What an import that failed with "needs-shape" or "needs-constant" is missing. A caller that holds the inputs can
 * supply it and try again. */
typedef struct ImportNeeds {
    LIST(const char *) shapes, constants; /* names of inputs */
    LIST(TrialEdit) edits;                /* after any other failure: those that might fix it, the likeliest first */
} ImportNeeds;

/* Whether an import failed only because it lacks the shapes or constants in its ImportNeeds. */
bool import_is_in_need(const Diagnostic *diagnostic);

/* An input as the file declares it. Its rank is -1 if the file does not say; a dimension with no name and a size of -1
 * is unknown. */
typedef struct DeclaredInput {
    Kind kind; /* the shape is that of the tensors in a container */
    DType dtype;
    GivenShape shape;
} DeclaredInput;
typedef LIST(DeclaredInput) DeclaredInputs;

/* The graph borrows weights from `file`. */
MUST_CHECK Status import_onnx(Context *context, Span file, const ImportOptions *options, Graph **graph,
                              ImportNeeds *needs);
/* Lists the inputs that are not weights, in order, without translating any node. */
MUST_CHECK Status import_onnx_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs);
/* Appends the named weights as the file holds them. */
MUST_CHECK Status import_onnx_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights);
/* The same three for a .pt2 archive. They explain PyTorch's other archives too. */
MUST_CHECK Status import_torch(Context *context, Span file, const ImportOptions *options, Graph **graph,
                               ImportNeeds *needs);
MUST_CHECK Status import_torch_inputs(Context *context, Span file, const ImportOptions *options,
                                      DeclaredInputs *inputs);
MUST_CHECK Status import_torch_weights(Context *context, Span file, const ImportOptions *options,
                                       NamedWeights *weights);
/* Decodes a file that holds one TensorProto. `tensor->input` is its name, and its elements may be borrowed from `file`.
 */
MUST_CHECK Status import_onnx_tensor(Context *context, Span file, GivenConstant *tensor);

/* The serialised tensors in a sequence or an optional. */
typedef struct StoredContainer {
    const char *name;
    bool is_present;
    LIST(Span) tensors;
} StoredContainer;

/* Decodes a file that holds one SequenceProto, or an OptionalProto for the optional kinds. */
MUST_CHECK Status import_onnx_container(Context *context, Span file, Kind kind, StoredContainer *container);

#endif
