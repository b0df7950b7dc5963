/* ai.onnx.ml's TreeEnsemble. A routine finds the leaves, and their weights are scattered to targets. */
#include "import/onnx/families/ml/forest.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"

#include <math.h>

enum { MEMBER = MODE_COUNT }; /* a further mode */

static Stored read_tensor(Layer *layer, const char *name, int64_t count) {
    Stored stored = {0};
    const OnnxAttribute *attribute =
        attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, ONNX_TENSOR) : NULL;
    if (attribute &&
        onnx_read_tensor(layer->builder, &layer->importer->external, attribute->tensor, &stored) == STATUS_OK &&
        (stored.dtype == DTYPE_STRING || (count >= 0 && stored.count != count)))
        refuse(layer->builder, "invalid-attribute", "the attribute '%s' has the wrong type or length", name);
    return stored;
}

static double number_at(const Stored *stored, int64_t index) {
    return scalar_cast(scalar_load(stored->dtype, stored->data, index), stored->dtype, DTYPE_F64).f;
}

static OnnxInts read_list(Layer *layer, const char *name, int count) {
    OnnxInts list = layer_integers(layer, name);
    if (list.count != count)
        refuse(layer->builder, "invalid-attribute", "the attribute '%s' must have %d entries", name, count);
    return list;
}

static void read_branches(Layer *layer, Forest *forest, int field, const char *ids_name, const char *leaves_name) {
    Builder *builder = layer->builder;
    OnnxInts ids = read_list(layer, ids_name, forest->given), is_leaf = read_list(layer, leaves_name, forest->given);
    for (int i = 0; i < forest->given && !builder->failed; i++)
        forest->forks.at[i].fields[field] = is_leaf.at[i]
                                                ? ~forest_check_index(builder, ids.at[i], forest->leaves, "a leaf")
                                                : forest_check_index(builder, ids.at[i], forest->given, "a node");
}

/* A set becomes a chain of tests for equality. Each set in `members` ends with a NaN; `*next` is where this one starts.
 */
static void chain_members(Builder *builder, Forest *forest, int at, const Stored *members, int64_t *next) {
    Arena *arena = builder->context->arena;
    forest->splits.at[at] = NAN;
    for (bool is_first = true; *next < members->count && !isnan(number_at(members, *next)); ++*next, is_first = false) {
        if (!is_first) {
            Fork copy = forest->forks.at[at];
            at = forest->forks.at[at].fields[IF_FALSE] = forest->forks.count;
            LIST_PUSH(arena, forest->forks, copy);
            LIST_PUSH(arena, forest->splits, 0);
        }
        forest->splits.at[at] = number_at(members, *next);
    }
    if (isnan(forest->splits.at[at]) || (*next)++ >= members->count)
        refuse(builder, "invalid-attribute", "'membership_values' must hold a set and then a NaN for each such node");
}

static void read_tests(Layer *layer, Forest *forest) {
    static const char tracks[] = "nodes_missing_value_tracks_true";
    Builder *builder = layer->builder;
    Stored modes = read_tensor(layer, "nodes_modes", forest->given),
           splits = read_tensor(layer, "nodes_splits", forest->given);
    Stored members = layer_has(layer, "membership_values") ? read_tensor(layer, "membership_values", -1) : (Stored){0};
    OnnxInts missing = layer_has(layer, tracks) ? read_list(layer, tracks, forest->given) : (OnnxInts){0};
    int64_t next_member = 0;
    for (int i = 0; i < forest->given && !builder->failed; i++) {
        int mode = forest_check_index(builder, scalar_load(modes.dtype, modes.data, i).i, MEMBER + 1, "a mode");
        forest->forks.at[i].fields[OUTCOMES] =
            forest_outcomes(mode == MEMBER ? MODE_EQUAL : mode, missing.count && missing.at[i]);
        forest->splits.at[i] = number_at(&splits, i);
        if (mode == MEMBER)
            chain_members(builder, forest, i, &members, &next_member);
    }
}

/* [rows, trees]: the leaf that each row reaches. */
static Value *find_leaves(Layer *layer, int leaves) {
    Builder *builder = layer->builder;
    Arena *arena = builder->context->arena;
    OnnxInts features = layer_integers(layer, "nodes_featureids"), roots = layer_integers(layer, "tree_roots");
    Forest forest = {.given = features.count, .leaves = leaves};
    for (int i = 0; i < forest.given; i++) {
        LIST_PUSH(arena, forest.forks,
                  (Fork){{forest_check_index(builder, features.at[i], MOST_FEATURES, "a feature")}});
        LIST_PUSH(arena, forest.splits, 0);
    }
    read_branches(layer, &forest, IF_TRUE, "nodes_truenodeids", "nodes_trueleafs");
    read_branches(layer, &forest, IF_FALSE, "nodes_falsenodeids", "nodes_falseleafs");
    read_tests(layer, &forest);
    layer_attribute(layer, "nodes_hitrates", ONNX_TENSOR); /* a hint for speed */
    int32_t *starts = ARENA_ARRAY(arena, int32_t, roots.count);
    for (int i = 0; i < roots.count; i++)
        starts[i] = forest_check_index(builder, roots.at[i], forest.given, "a root");
    return rearrange_move_axis(builder, forest_walk(builder, &forest, layer->inputs[0], starts, roots.count), 0, 1);
}

/* [rows, targets]. A target that no leaf reaches is 0. */
static Value *aggregate(Layer *layer, Value *weights, Value *targets) {
    enum { AVERAGE };
    static const ScatterKind kinds[] = {SCATTER_SUM, SCATTER_SUM, SCATTER_MIN, SCATTER_MAX};
    Builder *builder = layer->builder;
    int function = forest_check_index(builder, attribute_int(&layer->attributes, "aggregate_function", 1),
                                      COUNT_OF(kinds), "an aggregate function");
    if (!attribute_require(&layer->attributes, "n_targets"))
        return NULL;
    Shape shape = {
        2, {weights->shape.dims[0], sym_const(builder->pool, attribute_int(&layer->attributes, "n_targets", 0))}};
    Value *offsets = address_along(builder, targets, 1, &shape);
    Value *totals =
        address_merge_leading(builder, broadcast_expand(builder, build_number(builder, weights, 0), &shape), 2);
    if (kinds[function] != SCATTER_SUM) /* a min or max starts from one of the target's own weights */
        totals = build_scatter(builder, totals, offsets, weights, SCATTER_REPLACE, 0);
    totals = build_reshape(builder, build_scatter(builder, totals, offsets, weights, kinds[function], 0), &shape);
    return function == AVERAGE
               ? broadcast_div(builder, totals, make_size(builder, weights->shape.dims[1], weights->dtype))
               : totals;
}

static Value *post_transform(Layer *layer, Value *scores) {
    int64_t transform = attribute_int(&layer->attributes, "post_transform", POST_NONE);
    if (transform < POST_NONE || transform > POST_SOFTMAX_ZERO)
        return refuse(layer->builder, "unsupported-attribute", "only a 'post_transform' from 0 to 3 is supported");
    return ml_transform(layer->builder, scores, (PostTransform)transform);
}

static Value *tree_ensemble(Layer *layer) {
    Builder *builder = layer->builder;
    OnnxInts ids = layer_integers(layer, "leaf_targetids");
    Stored stored = read_tensor(layer, "leaf_weights", ids.count);
    Value *leaves = find_leaves(layer, ids.count);
    Value *weights =
        build_cast(builder, make_list(builder, stored.dtype, ids.count, stored.data), layer->inputs[0]->dtype);
    weights = build_gather(builder, &op_gather, weights, leaves, 0);
    Value *targets = build_gather(builder, &op_gather, make_list(builder, DTYPE_I64, ids.count, ids.at), leaves, 0);
    return post_transform(layer, aggregate(layer, weights, targets));
}

static const Operator rows[] = {
    {"TreeEnsemble", 5, 1, 1, 1, FLOATS | WIDENED, tree_ensemble, NULL},
};

const OperatorFamily onnx_trees = {"ai.onnx.ml", rows, COUNT_OF(rows)};
