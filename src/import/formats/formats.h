/* The formats of source models, and which importer reads a file. */
#ifndef TENON_IMPORT_FORMATS_FORMATS_H
#define TENON_IMPORT_FORMATS_FORMATS_H

#include "import/import.h"

/* A library that the build may have gone without. */
typedef struct OptionalLibrary {
    const char *name, *package; /* `package` is Debian's name for it */
    bool (*is_present)(void);   /* also true if a replacement codec was supplied */
} OptionalLibrary;

enum { MOST_FORMAT_LIBRARIES = 2 };

typedef struct SourceFormat {
    const char *name; /* completes "it is ..." */
    /* A quick check that needs no optional library. It also accepts a damaged file, which the importer explains
     * best. */
    bool (*recognise)(Span file);
    const OptionalLibrary *libraries[MOST_FORMAT_LIBRARIES];
    /* As import_onnx_inputs, import_onnx_weights and import_onnx. */
    Status (*list_inputs)(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs);
    Status (*list_weights)(Context *context, Span file, const ImportOptions *options, NamedWeights *weights);
    Status (*import)(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs);
    /* For a format that keeps its weights in a separate file; see mxnet_find_params. Otherwise NULL. */
    const char *(*find_params)(Arena *arena, const char *path, int *choices);
} SourceFormat;

/* A file that no other format recognises counts as ONNX, which has no signature. */
const SourceFormat *format_of(Span file);
bool format_is_onnx(const SourceFormat *format);

/* These call the importer of the file's format. The graph borrows weights from `file`, and `needs` may be NULL. */
MUST_CHECK Status import_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs);
MUST_CHECK Status import_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights);
MUST_CHECK Status import_model(Context *context, Span file, const ImportOptions *options, Graph **graph,
                               ImportNeeds *needs);

#endif
