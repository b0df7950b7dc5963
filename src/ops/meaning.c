/* Reads values through their producers' meanings, and holds the pieces that several meanings use. */
#include "ops/meaning.h"

enum { MAX_COORDINATE_WEIGHT = 128 };

Meaning meaning_create(Pool *pool, Expr (*leaf)(Meaning *, const Value *, const Index *), void *user) {
    return (Meaning){.pool = pool, .leaf = leaf, .user = user, .memo = {.arena = pool->nodes}};
}

Expr meaning_zero(const Meaning *meaning, const Value *like) {
    return expr_number(meaning->pool, dtype_compute(like->dtype), 0);
}

/* Each reshape or reflection uses a coordinate several times, so a chain of them would grow it exponentially. */
static Expr compute_element(Meaning *meaning, const Value *value, Index place) {
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Sym at = place.at[axis];
        if (at->weight <= MAX_COORDINATE_WEIGHT)
            continue;
        place.at[axis] = sym_variable("index", value->shape.dims[axis]);
        Expr element = compute_element(meaning, value, place);
        return symset_has(element->symbols, place.at[axis]) ? expr_let(place.at[axis], expr_index(at), element)
                                                            : element;
    }
    return value->node->op->meaning(meaning, value->node, &place);
}

/* A variable that has one value shows in a flat index but not in the index of an axis of size 1. Reads that differ only
 * in it share an element, which therefore must not mention it. */
static Sym without_fixed_variables(Sym flat) {
    SymSet symbols = flat->symbols;
    for (int i = 0; i < symbols.count; i++) {
        Sym variable = symbols.at[i];
        if (!variable->extent || variable->high > 0)
            continue;
        Sym zero = sym_const(flat->pool, 0);
        flat = sym_substitute(flat, &variable, &zero, 1);
    }
    return flat;
}

Expr meaning_read(Meaning *meaning, const Value *value, const Index *index) {
    Index place = *index;
    const void *key[1 + MAX_RANK] = {value};
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Sym size = value->shape.dims[axis];
        Sym at = index->at[axis];
        /* Only a branch that is never taken, or a loop that never runs, reads where no element is. */
        if (size->high <= 0 || at->high < 0 || at->low >= size->high)
            return meaning_zero(meaning, value);
        key[1 + axis] = place.at[axis] = sym_is(size, 1) ? sym_const(meaning->pool, 0) : at;
    }
    size_t key_bytes = (size_t)(1 + value->shape.rank) * sizeof key[0];
    Expr element = map_get(&meaning->memo, key, key_bytes);
    if (element)
        return element;
    place.flat = place.flat ? without_fixed_variables(place.flat) : NULL;
    element = meaning->leaf ? meaning->leaf(meaning, value, &place) : NULL;
    if (!element)
        element = compute_element(meaning, value, place);
    map_put(&meaning->memo, key, key_bytes, element);
    return element;
}

Expr meaning_operand(Meaning *meaning, const Node *node, int operand, const Index *index) {
    const Value *value = node->operands[operand];
    Index place = *index;
    if (!shape_equal(&value->shape, &node->results[0]->shape))
        place.flat = NULL;
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (sym_is(value->shape.dims[axis], 1))
            place.at[axis] = sym_const(meaning->pool, 0);
    return meaning_read(meaning, value, &place);
}

Expr meaning_check(const Node *node, Expr condition, Expr value, const char *code, const char *message) {
    Sym known = expr_as_sym(condition);
    if (known && sym_is(known, 1))
        return value;
    Failure *failure = ARENA_NEW(value->pool->arena, Failure);
    *failure = (Failure){node->location, code, message};
    return expr_check(condition, value, failure);
}

Sym reduction_variable(const char *name, Sym extent) {
    return sym_is(extent, 0) || sym_is(extent, 1) ? sym_const(extent->pool, 0) : sym_variable(name, extent);
}

Expr reduction_over(ExprOp combine, Sym variable, Sym extent, Expr body) {
    if (sym_is(extent, 0))
        return expr_identity(body->pool, combine, body->dtype);
    return sym_is(extent, 1) ? body : expr_reduce(combine, variable, body);
}
