/* The public options, as the driver's own files see them. */
#ifndef TENON_DRIVER_OPTIONS_H
#define TENON_DRIVER_OPTIONS_H

#include "artifact/artifact.h"
#include "import/import.h"
#include "passes/cut.h"
#include "passes/passes.h"
#include "tenon/compiler.h"

typedef struct TypicalSize {
    const char *symbol;
    int64_t size;
} TypicalSize;

struct tenon_options {
    Arena arena; /* holds what the rest points to */
    const char *target, *tuning;
    Span tuning_text; /* a copy of that file, which is used in its place; or empty, with no data */
    ReadFiles read;   /* the files that the caller has read */
    int level;
    Precision precision;
    int weight_bits; /* to quantize to, or 0 */
    WeightForm weight_form;
    ImportOptions given; /* its shapes and constants, at most one of each for an input */
    BuildOptions build;
    StageSet disabled;
    LIST(const char *) output_values;
    LIST(TypicalSize) typical_sizes; /* the last for a symbol wins */
    Metadata metadata;
    const Cut *cut; /* NULL but in a comparison's own variants, which are never copied */
    tenon_warning warning;
    void *warning_user;
};

const tenon_options *options_or_default(const tenon_options *options);
/* The stages that run. */
StageSet options_stages(const tenon_options *options);
/* `copy` must be zeroed, but for its arena's `exhausted`. */
void options_copy(tenon_options *copy, const tenon_options *options);

/* These call the options' callbacks, if they have them. The first fails if the caller cancels. */
MUST_CHECK Status options_announce(Context *context, const tenon_options *options, const char *stage);
void options_warn(const tenon_options *options, const char *code, const char *message);

/* These copy their argument into the arena, and replace any entry for the same input. */
void give_shape(Arena *arena, ImportOptions *given, const GivenShape *shape);
void give_constant(Arena *arena, ImportOptions *given, const GivenConstant *constant);
/* A copy whose lists can change without changing the original's. What the entries point to is shared. */
ImportOptions given_fork(Arena *arena, const ImportOptions *given);

GivenShape shape_of_sizes(const char *input, int rank, const int64_t *dims);

#endif
