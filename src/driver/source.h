/* Source models, and reading them into the graph IR whatever their format. */
#ifndef TENON_DRIVER_SOURCE_H
#define TENON_DRIVER_SOURCE_H

#include "base/output.h"
#include "driver/signature.h"
#include "import/import.h"

struct tenon_source {
    Arena arena;
    Span contents;
    const char *name, *folder;
    bool is_file;
    ReadFiles read; /* the model's file and that of its weights; see files_read for the rest */
    ExternalFiles external;
    GivenParams params;
    bool has_params_file;
    int params_choices;     /* the files beside the model that the weights were chosen from */
    GivenConstants weights; /* replacements, whose elements are borrowed */
};

/* Of `given`, these use the shapes and constants. */
MUST_CHECK Status source_list_inputs(Context *context, const tenon_source *source, const ImportOptions *given,
                                     tenon_signature *signature);
MUST_CHECK Status source_list_weights(Context *context, const tenon_source *source, const ImportOptions *given,
                                      NamedWeights *weights);
MUST_CHECK Status source_import(Context *context, const tenon_source *source, const ImportOptions *given, Graph **graph,
                                ImportNeeds *needs);

#endif
