/* The pipeline from a source model to a loaded one. */
#ifndef TENON_DRIVER_PIPELINE_H
#define TENON_DRIVER_PIPELINE_H

#include "driver/options.h"
#include "driver/source.h"

MUST_CHECK Status pipeline_load(Context *context, const tenon_source *source, const tenon_options *options,
                                ImportNeeds *needs, tenon_model **model);

/* The graph as the passes get it, with the outputs and the cut that the options ask for. */
MUST_CHECK Status pipeline_import(Context *context, const tenon_source *source, const tenon_options *options,
                                  ImportNeeds *needs, Graph **graph);
/* Follows the options' tuning records, if any apply to this machine and target. */
MUST_CHECK Status pipeline_make_program(Context *context, const tenon_source *source, const tenon_options *options,
                                        ImportNeeds *needs, Program *program);
/* The same for each CPU that the target names. `program` gets the last variant, which leads to the others. */
MUST_CHECK Status pipeline_make_variants(Context *context, const tenon_source *source, const tenon_options *options,
                                         ImportNeeds *needs, Program *program);

/* Its two halves, for a caller that supplies its own tuning (or NULL) in place of the options' records. */
MUST_CHECK Status pipeline_target(Context *context, const tenon_options *options, Target *target);
MUST_CHECK Status pipeline_generate(Context *context, const tenon_source *source, const tenon_options *options,
                                    Tuning *tuning, ImportNeeds *needs, Program *program);
MUST_CHECK Status pipeline_load_program(Context *context, const tenon_options *options, const Program *program,
                                        tenon_model **model);

#endif
