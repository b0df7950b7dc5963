/* The type rules of the ops that call routines. A routine relies on all that its rule checks. */
#include "ops/routines/routines.h"

#include "ops/routines/checks.h"

static Status check_real(Builder *builder, DType dtype) {
    if (dtype == DTYPE_F32 || dtype == DTYPE_F64)
        return STATUS_OK;
    return builder_fail(builder, BAD_TYPE, "needs float32 or float64");
}

static Status check_keys(Builder *builder, const Value *keys) {
    if (keys->dtype != DTYPE_F32 && keys->dtype != DTYPE_F64 && keys->dtype != DTYPE_I64 && keys->dtype != DTYPE_U64)
        return builder_fail(builder, BAD_TYPE, "cannot sort %s", dtype_name(keys->dtype));
    return check_rank(builder, keys, 2);
}

/* Adds `results` lists as long as the first operand, and binds their count. */
static Status add_counted_results(Builder *builder, Node *node, int results) {
    Sym length = node->operands[0]->shape.dims[0];
    TRY(check_size(builder, "the number of elements", length, 0));
    node_bind_symbol(builder, node, 0, SYM_MAX_SIZE);
    for (int i = 0; i < results; i++)
        TRY(add_result(builder, node, DTYPE_I64, &(Shape){1, {length}}));
    return STATUS_OK;
}

static Status infer_top_k(Builder *builder, Node *node) {
    const Value *keys = node->operands[0];
    Sym k = ((const TopKAttributes *)node->attributes)->k;
    TRY(check_keys(builder, keys));
    TRY(check_range(builder, "k", k, 0, keys->shape.dims[1]));
    return add_result(builder, node, DTYPE_I64, &(Shape){2, {keys->shape.dims[0], k}});
}

const OpDef op_top_k = {
    ROUTINE(top_k, TOP_K, 1),
    ATTRIBUTES(TopKAttributes, ATTRIBUTE(TopKAttributes, k, SYM), ATTRIBUTE(TopKAttributes, largest, BOOL)),
    .infer = infer_top_k,
};

static Status infer_nonzero(Builder *builder, Node *node) {
    TRY(check_operand(builder, node->operands[0], DTYPE_BOOL, 1, (Sym[]){NULL}));
    return add_counted_results(builder, node, 1);
}

const OpDef op_nonzero = {ROUTINE(nonzero, NONZERO, 1), .infer = infer_nonzero};

static Status infer_unique(Builder *builder, Node *node) {
    const Value *keys = node->operands[0];
    TRY(keys->dtype == DTYPE_STRING ? check_rank(builder, keys, 2) : check_keys(builder, keys));
    return add_counted_results(builder, node, 3);
}

const OpDef op_unique = {
    ROUTINE(unique, UNIQUE, 1),
    ATTRIBUTES(UniqueAttributes, ATTRIBUTE(UniqueAttributes, sorted, BOOL)),
    .infer = infer_unique,
};

static Status infer_nms(Builder *builder, Node *node) {
    const Sym *sizes = node->operands[1]->shape.dims;
    Sym most = ((const NmsAttributes *)node->attributes)->most;
    TRY(check_operand(builder, node->operands[1], DTYPE_F32, 3, (Sym[]){NULL, NULL, NULL}));
    TRY(check_operand(builder, node->operands[0], DTYPE_F32, 3,
                      (Sym[]){sizes[0], sizes[2], sym_const(builder->pool, 4)}));
    TRY(check_operand(builder, node->operands[2], DTYPE_F32, 0, NULL));
    TRY(check_operand(builder, node->operands[3], DTYPE_F32, 0, NULL));
    TRY(check_size(builder, "the number of boxes", sizes[2], 0));
    TRY(check_size(builder, "the number of boxes to keep", most, 0));
    return add_result(builder, node, DTYPE_I32, &(Shape){3, {sizes[0], sizes[1], most}});
}

const OpDef op_nms = {
    ROUTINE(nms, NMS, 4),
    ATTRIBUTES(NmsAttributes, ATTRIBUTE(NmsAttributes, most, SYM)),
    .infer = infer_nms,
};

static Status infer_determinant(Builder *builder, Node *node) {
    const Value *input = node->operands[0];
    TRY(check_real(builder, input->dtype));
    TRY(check_rank(builder, input, 3));
    const Sym *sizes = input->shape.dims;
    REQUIRE(builder, sym_eq(sizes[1], sizes[2]), BAD_SHAPE, "needs square matrices but gets %s by %s",
            sym_text(sizes[1]), sym_text(sizes[2]));
    return add_result(builder, node, input->dtype, &(Shape){1, {sizes[0]}});
}

const OpDef op_determinant = {ROUTINE(determinant, DETERMINANT, 1), .infer = infer_determinant};

static Status infer_fft(Builder *builder, Node *node) {
    const FftAttributes *fft = node->attributes;
    const Value *input = node->operands[0];
    TRY(check_real(builder, input->dtype));
    TRY(check_rank(builder, input, 3));
    TRY(check_range(builder, "the last size (1 for real, 2 for complex)", input->shape.dims[2], 1,
                    sym_const(builder->pool, 2)));
    TRY(check_size(builder, "the length of the transform", fft->length, 1));
    bool drops_mirrored_bins = fft->one_sided && !fft->inverse, is_real = fft->one_sided && fft->inverse;
    Sym bins = drops_mirrored_bins ? sym_plus(sym_over(fft->length, 2), 1) : fft->length;
    return add_result(builder, node, input->dtype,
                      &(Shape){3, {input->shape.dims[0], bins, sym_const(builder->pool, is_real ? 1 : 2)}});
}

const OpDef op_fft = {
    ROUTINE(fft, FFT, 1),
    ATTRIBUTES(FftAttributes, ATTRIBUTE(FftAttributes, length, SYM), ATTRIBUTE(FftAttributes, inverse, BOOL),
               ATTRIBUTE(FftAttributes, one_sided, BOOL)),
    .infer = infer_fft,
};

static Status infer_random(Builder *builder, Node *node) {
    const RandomAttributes *random = node->attributes;
    TRY(check_real(builder, random->dtype));
    TRY(check_shape(builder, &random->shape));
    TRY(add_result(builder, node, random->dtype, &random->shape));
    return check_rank(builder, node->results[0], 1);
}

const OpDef op_random = {
    ROUTINE(random, RANDOM, 0),
    .has_effect = true,
    ATTRIBUTES(RandomAttributes, ATTRIBUTE(RandomAttributes, normal, BOOL), ATTRIBUTE(RandomAttributes, stream, INT),
               ATTRIBUTE(RandomAttributes, seeded, BOOL), ATTRIBUTE(RandomAttributes, dtype, DTYPE),
               ATTRIBUTE(RandomAttributes, shape, SHAPE)),
    .infer = infer_random,
};

static Status infer_region(Builder *builder, Node *node) {
    const RegionAttributes *region = node->attributes;
    const Value *images = node->operands[0], *regions = node->operands[1];
    Sym height = sym_const(builder->pool, region->height), width = sym_const(builder->pool, region->width);
    TRY(check_real(builder, images->dtype));
    TRY(check_rank(builder, images, 4));
    TRY(check_operand(builder, regions, images->dtype, 2, (Sym[]){NULL, sym_const(builder->pool, 4)}));
    TRY(check_operand(builder, node->operands[2], DTYPE_I64, 1, regions->shape.dims));
    TRY(check_size(builder, "the height of the output", height, 1));
    TRY(check_size(builder, "the width of the output", width, 1));
    TRY(check_size(builder, "the sampling ratio", sym_const(builder->pool, region->samples), 0));
    return add_result(builder, node, images->dtype,
                      &(Shape){4, {regions->shape.dims[0], height, width, images->shape.dims[3]}});
}

const OpDef op_region_align = {
    ROUTINE(region_align, REGION_ALIGN, 3),
    ATTRIBUTES(RegionAttributes, ATTRIBUTE(RegionAttributes, height, INT), ATTRIBUTE(RegionAttributes, width, INT),
               ATTRIBUTE(RegionAttributes, samples, INT), ATTRIBUTE(RegionAttributes, largest, BOOL)),
    .infer = infer_region,
};

const OpDef op_region_max = {
    ROUTINE(region_max, REGION_MAX, 3),
    ATTRIBUTES(RegionAttributes, ATTRIBUTE(RegionAttributes, height, INT), ATTRIBUTE(RegionAttributes, width, INT)),
    .infer = infer_region,
};

static Status infer_bitcast(Builder *builder, Node *node) {
    const Value *input = node->operands[0];
    DType dtype = ((const CastAttributes *)node->attributes)->dtype;
    TRY(check_dtype(builder, dtype));
    if (dtype_bits(dtype) != dtype_bits(input->dtype) || !(dtype_is_float(dtype) || dtype_is_integer(dtype)) ||
        !(dtype_is_float(input->dtype) || dtype_is_integer(input->dtype)))
        return builder_fail(builder, BAD_TYPE, "needs numeric types of one width but gets %s and %s",
                            dtype_name(input->dtype), dtype_name(dtype));
    return add_result(builder, node, dtype, &input->shape);
}

const OpDef op_bitcast = {
    ROUTINE(bitcast, BITCAST, 1),
    ATTRIBUTES(CastAttributes, ATTRIBUTE(CastAttributes, dtype, DTYPE)),
    .infer = infer_bitcast,
};

static Status infer_forest(Builder *builder, Node *node) {
    const Value *features = node->operands[0], *splits = node->operands[2], *roots = node->operands[3];
    TRY(check_real(builder, features->dtype));
    TRY(check_rank(builder, features, 2));
    TRY(check_real(builder, splits->dtype));
    TRY(check_rank(builder, splits, 1));
    TRY(check_operand(builder, node->operands[1], DTYPE_I32, 2,
                      (Sym[]){splits->shape.dims[0], sym_const(builder->pool, 4)}));
    TRY(check_operand(builder, roots, DTYPE_I32, 1, (Sym[]){NULL}));
    return add_result(builder, node, DTYPE_I64, &(Shape){2, {features->shape.dims[0], roots->shape.dims[0]}});
}

const OpDef op_forest = {ROUTINE(forest, FOREST, 4), .infer = infer_forest};

static Status infer_thresholds(Builder *builder, Node *node) {
    const Value *features = node->operands[0], *roots = node->operands[2];
    TRY(check_operand(builder, features, DTYPE_F32, 2, (Sym[]){NULL, NULL}));
    TRY(check_operand(builder, node->operands[1], DTYPE_I32, 2, (Sym[]){NULL, sym_const(builder->pool, 4)}));
    TRY(check_operand(builder, roots, DTYPE_I32, 1, (Sym[]){NULL}));
    return add_result(builder, node, DTYPE_I64, &(Shape){2, {roots->shape.dims[0], features->shape.dims[0]}});
}

const OpDef op_thresholds = {
    ROUTINE(thresholds, THRESHOLDS, 3),
    ATTRIBUTES(ThresholdsAttributes, ATTRIBUTE(ThresholdsAttributes, leaves, INT)),
    .infer = infer_thresholds,
};

static Status infer_special(Builder *builder, Node *node) {
    const Value *x = node->operands[0];
    int64_t function = ((const SpecialAttributes *)node->attributes)->function;
    TRY(check_real(builder, x->dtype));
    TRY(check_rank(builder, x, 1));
    TRY(check_operand(builder, node->operands[1], x->dtype, 1, x->shape.dims));
    if (function < 0 || function > ABI_LEGENDRE)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown function");
    return add_result(builder, node, x->dtype, &x->shape);
}

const OpDef op_special = {
    ROUTINE(special, SPECIAL, 2),
    ATTRIBUTES(SpecialAttributes, ATTRIBUTE(SpecialAttributes, function, INT)),
    .infer = infer_special,
};
