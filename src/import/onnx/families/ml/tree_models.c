/* TreeEnsembleClassifier and TreeEnsembleRegressor, which the converters of scikit-learn, XGBoost and LightGBM write.
 *
 * Their nodes have ids within a tree, and a leaf casts any number of votes, each a weight for one target. */
#include "import/onnx/families/ml/forest.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"
#include "ops/constant.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Place {
    int64_t tree, id;
    int tree_number;
    int32_t child; /* its number in the forest, as a parent refers to it */
} Place;

typedef struct Vote {
    int tree, leaf, target;
    double weight;
} Vote;

typedef struct Ensemble {
    Layer *layer;
    Forest forest;
    Place *places; /* sorted by tree and id */
    int node_count;
    LIST(int32_t) roots;
    LIST(Vote) votes;
    int64_t targets;
} Ensemble;

static int compare_places(const void *left, const void *right) {
    const Place *a = left, *b = right;
    return a->tree != b->tree ? (a->tree > b->tree) - (a->tree < b->tree) : (a->id > b->id) - (a->id < b->id);
}

static const Place *find_place(const Ensemble *ensemble, int64_t tree, int64_t id) {
    const Place *found = bsearch((&(Place){.tree = tree, .id = id}), ensemble->places, (size_t)ensemble->node_count,
                                 sizeof *found, compare_places);
    if (!found)
        refuse(ensemble->layer->builder, "invalid-attribute", "tree %" PRId64 " has no node %" PRId64, tree, id);
    return found ? found : ensemble->places;
}

static const int64_t *read_ints(Layer *layer, const char *name, int count) {
    OnnxInts list = layer_integers(layer, name);
    return attribute_check_length(layer->builder, name, list.count, count) ? list.at : NULL;
}

static const double *read_reals(Layer *layer, const char *name, int count) {
    Builder *builder = layer->builder;
    const Value *list = ml_reals(layer, name);
    if (!attribute_check_length(builder, name, list ? (int)shape_static_count(&list->shape) : 0, count) || !list)
        return NULL;
    double *reals = ARENA_ARRAY(builder->context->arena, double, count);
    const void *data = constant_data(builder->pool, list);
    for (int i = 0; i < count; i++)
        reals[i] = scalar_load(list->dtype, data, i).f;
    return reals;
}

static int read_mode(Builder *builder, const char *name) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
    for (int mode = 0; mode < COUNT_OF(names); mode++)
        if (!strcmp(name, names[mode]))
            return mode;
    refuse(builder, "unsupported-attribute", "a node has the mode '%s'", name);
    return 0;
}

/* A tree's nodes follow each other, and its root is the first. */
static void read_nodes(Ensemble *ensemble) {
    static const char tracks[] = "nodes_missing_value_tracks_true";
    Layer *layer = ensemble->layer;
    Builder *builder = layer->builder;
    Arena *arena = builder->context->arena;
    Forest *forest = &ensemble->forest;
    const OnnxAttribute *modes = attribute_require(&layer->attributes, "nodes_modes")
                                     ? layer_attribute(layer, "nodes_modes", ONNX_STRINGS)
                                     : NULL;
    int count = ensemble->node_count =
        modes ? (int)attribute_check_size(builder, "nodes_modes", modes->strings.count, 1) : 0;
    const int64_t *trees = read_ints(layer, "nodes_treeids", count), *ids = read_ints(layer, "nodes_nodeids", count);
    const int64_t *features = read_ints(layer, "nodes_featureids", count);
    const int64_t *if_true = read_ints(layer, "nodes_truenodeids", count),
                  *if_false = read_ints(layer, "nodes_falsenodeids", count);
    const int64_t *missing =
        layer_has(layer, tracks) && layer_integers(layer, tracks).count ? read_ints(layer, tracks, count) : NULL;
    const double *splits = read_reals(layer, "nodes_values", count);
    ml_reals(layer, "nodes_hitrates"); /* a hint for speed */
    if (builder->failed || !modes || !trees || !ids || !features || !if_true || !if_false || !splits)
        return;
    ensemble->places = ARENA_ARRAY(arena, Place, count);
    int *sources = ARENA_ARRAY(arena, int, count); /* of the forks */
    for (int i = 0; i < count; i++) {
        int mode = read_mode(builder, modes->strings.at[i]);
        int32_t child = mode == MODE_COUNT ? ~forest->leaves++ : forest->forks.count;
        if (!i || trees[i] != trees[i - 1])
            LIST_PUSH(arena, ensemble->roots, child);
        ensemble->places[i] = (Place){trees[i], ids[i], ensemble->roots.count - 1, child};
        if (child < 0)
            continue;
        sources[child] = i;
        LIST_PUSH(arena, forest->splits, splits[i]);
        LIST_PUSH(arena, forest->forks,
                  (Fork){{forest_check_index(builder, features[i], MOST_FEATURES, "a feature"),
                          forest_outcomes(mode, missing && missing[i])}});
    }
    qsort(ensemble->places, (size_t)count, sizeof(Place), compare_places);
    for (const Place *place = ensemble->places + 1; place < ensemble->places + count; place++)
        if (place->tree == place[-1].tree && (place->id == place[-1].id || place->tree_number != place[-1].tree_number))
            refuse(builder, "invalid-attribute",
                   "the nodes of tree %" PRId64 " repeat an id, or do not follow each other", place->tree);
    for (int i = 0; i < forest->forks.count; i++) {
        forest->forks.at[i].fields[IF_TRUE] = find_place(ensemble, trees[sources[i]], if_true[sources[i]])->child;
        forest->forks.at[i].fields[IF_FALSE] = find_place(ensemble, trees[sources[i]], if_false[sources[i]])->child;
    }
}

/* The attributes' names start with `stem`. Old converters gave forks votes too, which count for nothing. */
static void read_votes(Ensemble *ensemble, const char *stem) {
    Layer *layer = ensemble->layer;
    Builder *builder = layer->builder;
    Arena *arena = builder->context->arena;
    OnnxInts targets = layer_integers(layer, arena_format(arena, "%s_ids", stem));
    const int64_t *trees = read_ints(layer, arena_format(arena, "%s_treeids", stem), targets.count);
    const int64_t *ids = read_ints(layer, arena_format(arena, "%s_nodeids", stem), targets.count);
    const double *weights = read_reals(layer, arena_format(arena, "%s_weights", stem), targets.count);
    for (int i = 0; i < targets.count && !builder->failed && ensemble->places && trees && ids && weights; i++) {
        const Place *place = find_place(ensemble, trees[i], ids[i]);
        if (place->child < 0)
            LIST_PUSH(arena, ensemble->votes,
                      (Vote){place->tree_number, ~place->child,
                             forest_check_index(builder, targets.at[i], ensemble->targets, "a target"), weights[i]});
    }
}

/* Where each tree votes for one target, as boosted trees do, this arranges the roots as [targets, trees] and returns
 * the second size. A leaf with no votes fills the gaps. Otherwise it returns 0. */
static int64_t group_by_target(Ensemble *ensemble) {
    Arena *arena = ensemble->layer->builder->context->arena;
    int trees = ensemble->roots.count, *target = ARENA_ARRAY(arena, int, trees), most = 0;
    for (int i = 0; i < ensemble->votes.count; i++)
        target[ensemble->votes.at[i].tree] = ensemble->votes.at[i].target;
    for (int i = 0; i < ensemble->votes.count; i++)
        if (target[ensemble->votes.at[i].tree] != ensemble->votes.at[i].target)
            return 0;
    int *counts = ARENA_ARRAY(arena, int, ensemble->targets), *ranks = ARENA_ARRAY(arena, int, trees);
    for (int tree = 0; tree < trees; tree++) {
        ranks[tree] = counts[target[tree]]++;
        most = ranks[tree] < most ? most : ranks[tree] + 1;
    }
    if (ensemble->targets * most > 2 * (int64_t)trees)
        return 0;
    int count = (int)ensemble->targets * most;
    int32_t *roots = ARENA_ARRAY(arena, int32_t, count), blank = ~ensemble->forest.leaves++;
    for (int i = 0; i < count; i++)
        roots[i] = blank;
    for (int tree = 0; tree < trees; tree++)
        roots[target[tree] * most + ranks[tree]] = ensemble->roots.at[tree];
    ensemble->roots.at = roots;
    ensemble->roots.count = ensemble->roots.capacity = count;
    return most;
}

/* What a reduction of `kind` starts from. */
static double neutral(ReduceKind kind) {
    return kind == REDUCE_SUM ? 0 : kind == REDUCE_MIN ? INFINITY : -INFINITY;
}

/* [leaves, width], where the width is that of the targets, or 1. */
static Value *tabulate_votes(const Ensemble *ensemble, ReduceKind kind, int64_t width) {
    Builder *builder = ensemble->layer->builder;
    int64_t count = ensemble->forest.leaves * width;
    if (count > MAX_IMPLIED_ELEMENTS)
        return refuse(builder, "too-large", "its leaves times its targets exceed %d", MAX_IMPLIED_ELEMENTS);
    double *table = ARENA_ARRAY(builder->context->arena, double, count);
    for (int64_t i = 0; i < count; i++)
        table[i] = neutral(kind);
    for (int i = 0; i < ensemble->votes.count; i++) {
        const Vote *vote = &ensemble->votes.at[i];
        double *entry = &table[vote->leaf * width + (width > 1 ? vote->target : 0)];
        *entry = kind == REDUCE_SUM ? *entry + vote->weight : (kind == REDUCE_MIN ? fmin : fmax)(*entry, vote->weight);
    }
    Shape shape = shape_from_ints(builder->pool, (int64_t[]){ensemble->forest.leaves, width}, 2);
    return build_constant(builder, DTYPE_F64, &shape, table);
}

/* [rows, targets] in float64, so that classes with the same votes tie whatever the order of the sum. A target with no
 * vote is 0. */
static Value *count_votes(Ensemble *ensemble, ReduceKind kind) {
    Builder *builder = ensemble->layer->builder;
    Value *x = ml_rows(ensemble->layer);
    if (!x || builder->failed)
        return NULL;
    int64_t each = group_by_target(ensemble);
    Value *leaves = forest_walk(builder, &ensemble->forest, x, ensemble->roots.at, ensemble->roots.count);
    Value *votes =
        build_gather(builder, &op_gather, tabulate_votes(ensemble, kind, each ? 1 : ensemble->targets), leaves, 0);
    if (each)
        votes = build_reshape(
            builder, votes,
            &(Shape){3,
                     {sym_const(builder->pool, ensemble->targets), sym_const(builder->pool, each), x->shape.dims[0]}});
    Ints trees = {1, {each ? 1 : 0}};
    Value *totals = rearrange_squeeze(builder, statistics_reduce(builder, votes, kind, &trees), &trees);
    totals = each ? rearrange_move_axis(builder, totals, 0, 1) : totals;
    return kind == REDUCE_SUM ? totals
                              : broadcast_where(builder, broadcast_with_number(builder, &op_eq, totals, neutral(kind)),
                                                build_number(builder, totals, 0), totals);
}

static Value *add_base(Layer *layer, Value *scores) {
    Builder *builder = layer->builder;
    Value *base = ml_reals(layer, "base_values");
    if (!base || !scores || !ensure_per_channel(builder, base, (ValueAxis){scores, 1}, "'base_values'"))
        return scores;
    return broadcast_add(builder, scores, build_cast(builder, base, DTYPE_F64));
}

static Value *regressor(Layer *layer) {
    enum { SUM, AVERAGE };
    static const ReduceKind kinds[] = {REDUCE_SUM, REDUCE_SUM, REDUCE_MIN, REDUCE_MAX};
    Builder *builder = layer->builder;
    int function = attribute_choice(&layer->attributes, "aggregate_function",
                                    (const char *const[]){"SUM", "AVERAGE", "MIN", "MAX", NULL});
    Ensemble ensemble = {layer, .targets = attribute_count(&layer->attributes, "n_targets", 1)};
    if (ensemble.targets > MAX_IMPLIED_ELEMENTS)
        return refuse(builder, "too-large", "it has more than %d targets", MAX_IMPLIED_ELEMENTS);
    read_nodes(&ensemble);
    read_votes(&ensemble, "target");
    double trees = ensemble.roots.count;
    Value *scores = count_votes(&ensemble, kinds[function]);
    scores = add_base(layer, function == AVERAGE ? broadcast_with_number(builder, &op_div, scores, trees) : scores);
    return ml_transform(builder, build_cast(builder, scores, DTYPE_F32), ml_read_transform(layer));
}

/* With two classes, all the votes may name one of them, and are then for the second. */
static Value *classifier(Layer *layer) {
    Value *labels = ml_labels(layer, "classlabels_int64s");
    if (!labels)
        return NULL;
    Ensemble ensemble = {
        layer, .targets = attribute_check_size(layer->builder, "classlabels", labels->shape.dims[0]->value, 1)};
    read_nodes(&ensemble);
    read_votes(&ensemble, "class");
    bool is_binary = ensemble.targets == 2, is_probability = true;
    for (int i = 0; i < ensemble.votes.count; i++) {
        is_binary &= ensemble.votes.at[i].target == ensemble.votes.at[0].target;
        is_probability &= ensemble.votes.at[i].weight >= 0;
    }
    for (int i = 0; i < ensemble.votes.count && is_binary; i++)
        ensemble.votes.at[i].target = 0;
    ensemble.targets -= is_binary;
    return ml_classify(layer, add_base(layer, count_votes(&ensemble, REDUCE_SUM)), labels, is_probability);
}

static const Operator rows[] = {
    {"TreeEnsembleClassifier", 1, 1, 1, 2, NUMBERS, classifier, NULL},
    {"TreeEnsembleRegressor", 1, 1, 1, 1, NUMBERS, regressor, NULL},
};

const OperatorFamily onnx_tree_models = {"ai.onnx.ml", rows, COUNT_OF(rows)};
