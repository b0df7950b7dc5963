/* Recognises softmax and the norms. Each matcher proves a formula, and any doubt means no match.
 *
 * Only element-wise ops, broadcasts and casts may lie between the parts of a formula. They keep the rank and the axes,
 * as `reduce` does, so a statistic always lines up with the elements that it was taken from. */
#include "schedule/normalization.h"

#include "ops/constant.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>

enum { MAX_DEPTH = 5, MAX_PARTS = 1 << MAX_DEPTH };

static bool keeps_numbers(const Node *node) {
    const Value *result = node->results[0];
    if (node->op == &op_cast || node->op == &op_demote)
        return dtype_is_float(node->operands[0]->dtype) && dtype_is_float(result->dtype) &&
               dtype_bits(result->dtype) >= 16;
    return node->op == &op_broadcast || (node->op == &op_reshape && shape_static_count(&result->shape) == 1);
}

/* The value behind any broadcasts and changes of precision. */
static const Value *plain(const Value *value) {
    while (value->node && !value->constant_depth && keeps_numbers(value->node))
        value = value->node->operands[0];
    return value;
}

static const Node *made_by(const Value *value, const OpDef *op) {
    return value->constant_depth ? NULL : value_producer(plain(value), op);
}

static const Value *operand(const Node *node, int index) {
    return plain(node->operands[index]);
}

/* NaN unless it is a float constant with one element. */
static double number_in(const Value *value) {
    Scalar element;
    value = plain(value);
    bool is_number =
        dtype_is_float(value->dtype) && shape_static_count(&value->shape) == 1 && constant_is_uniform(value, &element);
    return is_number ? element.f : NAN;
}

/* Products. They hide how a model spells its arithmetic: a / b, a * (1 / b) and a * pow(b, -1) are the same one. */

typedef struct Factor {
    const Value *base;
    double power;
} Factor;

typedef struct Product {
    double coefficient;
    Factor factors[MAX_PARTS];
    int count;
} Product;

/* The simplifier writes pow(x, 0.5) as abs(select(x == -inf, x, sqrt(x))). Returns that sqrt, or a plain one. */
static const Node *square_root(const Value *value) {
    const Node *magnitude = made_by(value, &op_abs);
    const Node *select = magnitude ? made_by(magnitude->operands[0], &op_select) : NULL;
    if (!select)
        return made_by(value, &op_sqrt);
    const Node *test = made_by(select->operands[0], &op_eq), *root = made_by(select->operands[2], &op_sqrt);
    return test && root && operand(test, 0) == operand(root, 0) && number_in(test->operands[1]) == -INFINITY ? root
                                                                                                             : NULL;
}

static void multiply(Product *product, const Value *value, double sign, const Value *whole, int depth) {
    value = plain(value);
    bool is_one_factor = value->constant_depth || depth == MAX_DEPTH || value == whole;
    const Node *node = is_one_factor ? NULL : value->node;
    const Node *root = node ? square_root(value) : NULL;
    double number = number_in(value);
    if (!isnan(number)) {
        product->coefficient *= sign > 0 ? number : 1 / number;
    } else if (node && (node->op == &op_mul || node->op == &op_div)) {
        multiply(product, node->operands[0], sign, whole, depth + 1);
        multiply(product, node->operands[1], node->op == &op_div ? -sign : sign, whole, depth + 1);
    } else if (node && node->op == &op_neg) {
        product->coefficient = -product->coefficient;
        multiply(product, node->operands[0], sign, whole, depth + 1);
    } else if (root) {
        product->factors[product->count++] = (Factor){operand(root, 0), sign / 2};
    } else if (node && node->op == &op_pow && !isnan(number_in(node->operands[1]))) {
        product->factors[product->count++] = (Factor){operand(node, 0), sign * number_in(node->operands[1])};
    } else {
        product->factors[product->count++] = (Factor){value, sign};
    }
}

/* `whole`, which may be NULL, stays one factor even if it is a product itself. */
static Product factorize(const Value *value, const Value *whole) {
    Product product = {.coefficient = 1};
    multiply(&product, value, 1, whole, 0);
    return product;
}

/* Divides the product by a factor that it has. */
static bool take(Product *product, const Value *base, double power) {
    for (int i = 0; i < product->count; i++) {
        if (product->factors[i].base != base || product->factors[i].power != power)
            continue;
        product->factors[i] = product->factors[--product->count];
        return true;
    }
    return false;
}

/* Whether its factors are constants or inputs of the region, which no statistic can have gone into. */
static bool has_only_parameters(const Product *product) {
    for (int i = 0; i < product->count; i++)
        if (!product->factors[i].base->constant_depth && product->factors[i].base->node)
            return false;
    return true;
}

/* x, if `value` is x * x or pow(x, 2); else NULL. */
static const Value *squared(const Value *value) {
    const Node *mul = made_by(value, &op_mul), *power = made_by(value, &op_pow);
    if (mul)
        return operand(mul, 0) == operand(mul, 1) ? operand(mul, 0) : NULL;
    return power && number_in(power->operands[1]) == 2 ? operand(power, 0) : NULL;
}

/* Statistics. */

static const Ints *axes_of(const Node *reduce) {
    return &((const ReduceAttributes *)reduce->attributes)->axes;
}

static const Node *reduced_by(const Value *value, ReduceKind kind) {
    const Node *reduce = made_by(value, &op_reduce);
    bool is_wanted = reduce && ((const ReduceAttributes *)reduce->attributes)->kind == kind;
    return is_wanted && dtype_is_float(reduce->results[0]->dtype) ? reduce : NULL;
}

static bool reduce_alike(const Node *a, const Node *b) {
    return shape_equal(&a->operands[0]->shape, &b->operands[0]->shape) &&
           shape_equal(&a->results[0]->shape, &b->results[0]->shape);
}

static Sym term_count(const Node *reduce) {
    const Ints *axes = axes_of(reduce);
    Sym count = NULL;
    for (int i = 0; i < axes->count; i++) {
        Sym size = reduce->operands[0]->shape.dims[axes->at[i]];
        count = count ? sym_mul(count, size) : size;
    }
    return count;
}

/* Whether `value` is a dynamic size, converted to a float. */
static bool is_size(const Value *value, Sym size) {
    const Node *cast = made_by(value, &op_cast);
    const Value *sizes = cast ? cast->operands[0] : NULL;
    return sizes && sizes->elements && shape_static_count(&sizes->shape) == 1 && sizes->elements[0] == size;
}

/* If the product is `sign` times a mean, the sum in that; else NULL. */
static const Node *mean_in(const Product *product, double sign) {
    const Node *sum = NULL;
    const Value *divisor = NULL;
    for (const Factor *factor = product->factors; factor < product->factors + product->count; factor++) {
        if (factor->power == 1 && !sum)
            sum = reduced_by(factor->base, REDUCE_SUM);
        else if (factor->power == -1)
            divisor = factor->base;
    }
    Sym count = sum ? term_count(sum) : NULL;
    if (!count || product->count != (divisor ? 2 : 1))
        return NULL;
    if (divisor ? !is_size(divisor, count) : count->low != count->high)
        return NULL;
    double ratio = sign * product->coefficient * (divisor ? 1 : (double)count->low);
    return fabs(ratio - 1) <= 2 * FLT_EPSILON ? sum : NULL;
}

static const Node *as_mean(const Value *value) {
    Product product = factorize(value, NULL);
    return mean_in(&product, 1);
}

/* If `value` is x - mean(x), the sum in that mean; else NULL. */
static const Node *as_centered(const Value *value) {
    const Node *sub = made_by(value, &op_sub), *sum = sub ? as_mean(sub->operands[1]) : NULL;
    return sum && operand(sum, 0) == operand(sub, 0) ? sum : NULL;
}

/* What a norm takes the root of: a variance, or without `mean`, a mean of squares. */
typedef struct Spread {
    const Value *x;
    const Node *mean, *squares; /* both are sums */
} Spread;

/* mean(x * x) - mean(x) * mean(x), perhaps kept from going below 0. */
static bool match_difference_of_means(const Value *value, Spread *spread) {
    const Node *max = made_by(value, &op_max);
    if (max && (number_in(max->operands[0]) == 0 || number_in(max->operands[1]) == 0))
        value = max->operands[number_in(max->operands[0]) == 0];
    const Node *sub = made_by(value, &op_sub);
    const Value *mean = sub ? squared(sub->operands[1]) : NULL;
    if (!mean)
        return false;
    *spread = (Spread){NULL, as_mean(mean), as_mean(sub->operands[0])};
    if (!spread->mean || !spread->squares)
        return false;
    spread->x = operand(spread->mean, 0);
    return squared(spread->squares->operands[0]) == spread->x && reduce_alike(spread->mean, spread->squares);
}

/* The spread may have an epsilon added. */
static bool match_spread(const Value *value, Spread *spread) {
    const Node *add = made_by(value, &op_add);
    if (add && (number_in(add->operands[0]) >= 0 || number_in(add->operands[1]) >= 0))
        value = add->operands[number_in(add->operands[0]) >= 0];
    const Node *squares = as_mean(value);
    if (!squares)
        return match_difference_of_means(value, spread);
    const Value *base = squared(squares->operands[0]);
    if (!base)
        return false;
    const Node *mean = as_centered(base);
    *spread =
        mean && reduce_alike(mean, squares) ? (Spread){operand(mean, 0), mean, squares} : (Spread){base, NULL, squares};
    return true;
}

/* The factor of which the product has the inverse square root, if that is a spread; else NULL. */
static const Value *find_spread(const Product *product, Spread *spread) {
    for (int i = 0; i < product->count; i++)
        if (product->factors[i].power == -0.5 && match_spread(product->factors[i].base, spread))
            return product->factors[i].base;
    return NULL;
}

/* Which norm it is. Layer, instance and group norm have one formula. They differ in the axes that they reduce, and in
 * the axes along which their scale and bias vary. A set of axes is a mask, and leaves out those of size 1. */

static unsigned long_axes(const Shape *shape) {
    unsigned axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        axes |= sym_is(shape->dims[axis], 1) ? 0 : 1u << axis;
    return axes;
}

typedef struct Affine {
    unsigned axes;         /* of the first scale or bias that has any */
    const Shape *reshaped; /* what the result is then reshaped to, or NULL */
} Affine;

/* Follows the normalized value through the multiplications and additions after it. */
static Affine find_affine(const Node *node, const Product *scales, bool trusts_inputs) {
    Affine affine = {0};
    for (int i = 0; i < scales->count && !affine.axes; i++)
        affine.axes = long_axes(&scales->factors[i].base->shape);
    const Value *value = node->results[0];
    for (int i = 0; i < NORMALIZATION_REACH && node->next && !affine.reshaped; i++) {
        node = node->next;
        if ((node->op == &op_mul || node->op == &op_add) &&
            (node->operands[0] == value || node->operands[1] == value)) {
            const Value *other = node->operands[node->operands[0] == value];
            if (!affine.axes && other->constant_depth)
                affine.axes = long_axes(&other->shape);
            else if (!affine.axes && trusts_inputs && !shape_equal(&other->shape, &value->shape))
                affine.axes = long_axes(&other->shape) & ~1u;
            value = node->results[0];
        } else if (node->op == &op_reshape && node->operands[0] == value) {
            affine.reshaped = &node->results[0]->shape;
        } else if ((node->op == &op_cast || node->op == &op_demote) && node->operands[0] == value) {
            value = node->results[0];
        }
    }
    return affine;
}

/* Whether `axis` of `grouped` counts runs of several channels of `image`, which has the same elements and batch. */
static bool groups_channels(const Shape *grouped, int axis, const Shape *image) {
    Sym groups = grouped->dims[axis];
    if (!image || image->rank < 3 || image->dims[0] != grouped->dims[0] || groups->low != groups->high || !groups->low)
        return false;
    Sym before = shape_product(groups->pool, grouped, 0, axis);
    for (int i = 1; i < image->rank; i++) {
        Sym channels = image->dims[i];
        if (channels->low == channels->high && channels->low > groups->low && channels->low % groups->low == 0 &&
            shape_product(groups->pool, image, 0, i) == before)
            return true;
    }
    return false;
}

static const char *name_standardization(const Node *node, const Spread *spread, const Product *scales) {
    const Shape *shape = &spread->mean->operands[0]->shape;
    const Ints *axes = axes_of(spread->mean);
    Affine affine = find_affine(node, scales, axes->count > 1);
    unsigned kept = long_axes(&spread->mean->results[0]->shape), reduced = long_axes(shape) & ~kept;
    if (affine.axes && affine.axes == reduced)
        return "layer norm";
    /* Instance and group norm keep the batch and one more axis. */
    kept &= ~1u;
    int axis = 1;
    while (axis < shape->rank && kept != 1u << axis)
        axis++;
    if (axis < shape->rank && axes->at[0] != 0 && (affine.axes ? affine.axes == kept : axes->count > 1)) {
        const Node *split = made_by(spread->x, &op_reshape);
        bool is_grouped = groups_channels(shape, axis, affine.reshaped) ||
                          (split && groups_channels(shape, axis, &split->operands[0]->shape));
        return is_grouped ? "group norm" : "instance norm";
    }
    return axes->count == 1 && axes->at[0] == shape->rank - 1 ? "layer norm" : "mean-variance norm";
}

static Normalization standardization(const Node *node, const Spread *spread, const Product *scales) {
    return (Normalization){
        name_standardization(node, spread, scales), {{spread->mean, "mean"}, {spread->squares, "variance"}}, 2};
}

/* The formulas. */

/* (x - mean) / sqrt(variance), or x / sqrt(mean(x * x)). */
static bool match_norm(const Node *node, Normalization *found) {
    Spread spread;
    Product product = factorize(node->results[0], NULL);
    const Value *divisor = find_spread(&product, &spread);
    if (!divisor)
        return false;
    const Value *dividend = spread.mean ? NULL : spread.x;
    for (int i = 0; i < product.count && !dividend; i++) {
        const Node *mean = as_centered(product.factors[i].base);
        if (mean && operand(mean, 0) == spread.x && reduce_alike(mean, spread.mean))
            dividend = product.factors[i].base;
    }
    product = factorize(node->results[0], dividend);
    if (!take(&product, dividend, 1) || !take(&product, divisor, -0.5) || !has_only_parameters(&product))
        return false;
    *found = spread.mean ? standardization(node, &spread, &product)
                         : (Normalization){"RMS norm", {{spread.squares, "mean square"}}, 1};
    return true;
}

/* Whether `value` is -mean * factor, perhaps with a bias added. */
static bool is_shift(const Value *value, const Value *factor, const Node *mean) {
    const Node *add = made_by(value, &op_add), *sub = made_by(value, &op_sub);
    if (add && (add->operands[0]->constant_depth || add->operands[1]->constant_depth))
        value = add->operands[add->operands[0]->constant_depth > 0];
    bool is_subtracted = sub && sub->operands[0]->constant_depth;
    Product product = factorize(is_subtracted ? sub->operands[1] : value, factor);
    return take(&product, factor, 1) && mean_in(&product, is_subtracted ? 1 : -1) == mean;
}

/* x * factor + (bias - mean * factor), where the factor is scale / sqrt(variance). Keras and TensorFlow write this. */
static bool match_distributed_norm(const Node *node, Normalization *found) {
    for (int i = 0; i < 4; i++) {
        const Node *mul = made_by(node->operands[i / 2], &op_mul);
        if (!mul)
            continue;
        const Value *factor = operand(mul, i % 2);
        Spread spread;
        Product product = factorize(factor, NULL);
        const Value *divisor = find_spread(&product, &spread);
        if (divisor && spread.mean && spread.x == operand(mul, 1 - i % 2) && take(&product, divisor, -0.5) &&
            has_only_parameters(&product) && is_shift(node->operands[1 - i / 2], factor, spread.mean)) {
            *found = standardization(node, &spread, &product);
            return true;
        }
    }
    return false;
}

/* z, if `sum` adds up exp(z); else NULL. */
static const Value *exponent_in(const Node *sum) {
    const Node *power = sum ? made_by(sum->operands[0], &op_exp) : NULL;
    return power ? operand(power, 0) : NULL;
}

/* The exponent is usually x - max(x), and that maximum then counts as part of the softmax. */
static Normalization softmax(const char *name, const Node *sum) {
    const Node *sub = made_by(exponent_in(sum), &op_sub), *max = sub ? reduced_by(sub->operands[1], REDUCE_MAX) : NULL;
    bool has_max = max && operand(max, 0) == operand(sub, 0) && reduce_alike(max, sum);
    return (Normalization){name, {{sum, "sum"}, {max, "max"}}, has_max ? 2 : 1};
}

/* exp(z) / sum(exp(z)) */
static bool match_softmax(const Node *node, Normalization *found) {
    Product product = factorize(node->results[0], NULL);
    for (int i = 0; i < product.count; i++) {
        const Node *sum = reduced_by(product.factors[i].base, REDUCE_SUM);
        if (!exponent_in(sum))
            continue;
        *found = softmax("softmax", sum);
        return take(&product, sum->results[0], -1) && take(&product, operand(sum, 0), 1) && !product.count &&
               product.coefficient == 1;
    }
    return false;
}

/* z - log(sum(exp(z))) */
static bool match_log_softmax(const Node *node, Normalization *found) {
    const Node *logarithm = made_by(node->operands[1], &op_log);
    const Node *sum = logarithm ? reduced_by(logarithm->operands[0], REDUCE_SUM) : NULL;
    if (exponent_in(sum) != operand(node, 0))
        return false;
    *found = softmax("log softmax", sum);
    return true;
}

bool normalization_match(const Node *node, Normalization *found) {
    if (node->op == &op_mul || node->op == &op_div)
        return match_norm(node, found) || match_softmax(node, found);
    if (node->op == &op_add)
        return match_distributed_norm(node, found);
    return node->op == &op_sub && match_log_softmax(node, found);
}
