/* The state of one import of an exported program, and the walk that translates a graph's nodes. */
#ifndef TENON_IMPORT_TORCH_IMPORTER_H
#define TENON_IMPORT_TORCH_IMPORTER_H

#include "import/import.h"
#include "import/torch/program.h"
#include "import/torch/tensor.h"
#include "layers/requirement.h"

typedef struct TorchWeight {
    Tensor *tensor;
    Value *parameter, *next; /* if it is a state; `next` only if the program returns it */
    const void *initial;
} TorchWeight;

typedef struct TorchImporter {
    Builder builder;
    Program program;
    const ImportOptions *options;
    ImportNeeds *needs;
    Map operators; /* name -> TorchOperator */
    Map symbols;   /* the program's name for a size -> Sym */
    Map sources;   /* layer -> its node, which says where in the user's code it came from */
    Map waived;    /* conditions that the program asserts, but that PyTorch only assumed for tracing */
    Map changed;   /* the names of the weights that the program is known to change */
    LIST(TorchWeight) weights;
} TorchImporter;

typedef LIST(Tensor *) Tensors;

/* Some nodes of a graph, and how far they have been translated. An inner graph sees nothing but its own inputs. A
 * region between markers also sees what is around it. */
typedef struct TorchWalk {
    json_t *graph;
    Map tensors; /* by name */
    size_t next, end;
    struct TorchWalk *parent; /* of a region between markers */
    Region *outside;          /* the parent's region */
    int depth;
} TorchWalk;

TorchWalk torch_walk_start(TorchImporter *importer, json_t *graph);
/* The caller sets its nodes. */
TorchWalk torch_walk_region(TorchImporter *importer, TorchWalk *parent, Region *outside);
MUST_CHECK Status torch_walk(TorchImporter *importer, TorchWalk *walk);
/* The names of a node's results, with NULL for one that is None. */
typedef LIST(const char *) Names;
Names torch_result_names(Arena *arena, const json_t *node);
/* Translates an inner graph in the builder's region, and returns its outputs. */
Tensors torch_walk_inner(TorchImporter *importer, json_t *graph, const Tensors *inputs);
/* The tensor or number that an argument names or holds as a literal. */
Tensor *torch_resolve(TorchImporter *importer, TorchWalk *walk, json_t *json);
/* The tensor with this name. A weight is loaded now, so those that nothing reads cost nothing. */
Tensor *torch_look_up(TorchImporter *importer, TorchWalk *walk, const char *name);

/* signature.c: the inputs and outputs, under the names that `forward` has for them. */
MUST_CHECK Status torch_declare_inputs(TorchImporter *importer, DeclaredInputs *inputs);
MUST_CHECK Status torch_bind_inputs(TorchImporter *importer, TorchWalk *walk, Value *const *values);
/* The last inputs and outputs of a program from Tenon's frontend can be states that start empty. */
int torch_count_growing_states(TorchImporter *importer);
MUST_CHECK Status torch_add_growing_states(TorchImporter *importer, Graph *graph, Value *const *inputs, int count);
MUST_CHECK Status torch_add_outputs(TorchImporter *importer, TorchWalk *walk, Graph *graph);

/* state.c: the weights that a program changes, such as a KV cache, become states. Which those are shows only as it is
 * translated, so such a program is translated again. */
/* Loads a weight that nothing has read yet. */
void torch_load_weight(TorchImporter *importer, Tensor *tensor, const json_t *description);
/* For a functionalized program, which returns the new value of the weight `name`. */
void torch_set_next_value(TorchImporter *importer, const char *name, Value *value);
/* Adds to `changed`, and returns whether there was anything new. */
bool torch_find_changed(TorchImporter *importer);
void torch_name_state(Builder *builder, Value *parameter, const char *name);
MUST_CHECK Status torch_add_states(TorchImporter *importer, Graph *graph);

/* sizes.c: symbolic sizes. */
/* The formula of a size, or NULL if it is a number. */
const char *torch_size_formula(const json_t *size);
/* Learns the program's symbols from an input, and guards what the program assumes of them. */
void torch_bind_sizes(TorchImporter *importer, const json_t *description, const Tensor *input);
/* Requires the sizes that the export fixed, which the graph may hold as plain numbers, if the user has given others. */
void torch_require_fixed_sizes(Builder *builder, const json_t *description, const Tensor *input);
/* Requires that an input's size along `axis` is `limit`. `relation` is "==", ">=" or "<=". */
void torch_require_size(Builder *builder, const Tensor *input, int axis, const char *relation, int64_t limit);
/* The help text for sizes that fail a requirement. */
#define TORCH_EXPORT_AGAIN \
    "export it for these sizes alone, or give tenon.compile the module with dynamic_shapes that allow them"
/* A size that the program gives as a simple formula in the symbols of its inputs, or else NULL. */
Sym torch_declared_size(const TorchImporter *importer, const json_t *size);

/* assumptions.c: adds guards for the tests on sizes that tracing resolved. Call it once the inputs are bound. */
void torch_guard_assumptions(TorchImporter *importer, const TorchWalk *walk);

/* source.c: where a node came from. */
/* Such as "layer1.0.conv1/conv2d_1". */
const char *torch_layer_name(Arena *arena, const json_t *node);
/* Adds the line of the user's code to the guards after `last`, which are the node's own. */
void torch_locate_guards(Builder *builder, const json_t *node, const Node *last);
/* Adds that line to each error in the diagnostic. */
void torch_locate_errors(TorchImporter *importer);

#endif
