/* Einstein summation. An axis is labelled by its letter, or under an ellipsis by its distance from the ellipsis's end,
 * which is below every letter. */
#include "layers/einsum.h"

#include "layers/rearrange.h"
#include "layers/statistics.h"

#include <string.h>

enum { LABELS = 128 };

typedef struct Term {
    Value *value;
    Ints labels;
} Term;

static int find(const Ints *labels, int64_t label) {
    for (int i = 0; i < labels->count; i++)
        if (labels->at[i] == label)
            return i;
    return -1;
}

static bool push(Ints *labels, int64_t label) {
    if (labels->count == MAX_RANK)
        return false;
    labels->at[labels->count++] = label;
    return true;
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static int count_letters(const char *text) {
    int count = 0;
    for (; *text && *text != ',' && *text != '-'; text++)
        count += is_letter(*text);
    return count;
}

/* Reads up to a comma, an arrow or the end. An ellipsis stands for `unnamed` axes. */
static bool parse_labels(const char **text, int unnamed, Ints *labels) {
    for (bool ellipsis = false; **text && **text != ',' && **text != '-'; ++*text) {
        if (!strncmp(*text, "...", 3) && !ellipsis) {
            ellipsis = true;
            *text += 2;
            for (int label = unnamed - 1; label >= 0; label--)
                if (!push(labels, label))
                    return false;
        } else if (**text != ' ' && !(is_letter(**text) && push(labels, **text))) {
            return false;
        }
    }
    return true;
}

/* Without an arrow the result has the ellipsis, then the letters that occur once, in order. */
static bool parse_result(const char *text, const int *uses, Ints *result) {
    int unnamed = 0;
    while (unnamed < MAX_RANK && uses[unnamed])
        unnamed++;
    bool implicit = !*text;
    if (!implicit && strncmp(text, "->", 2))
        return false;
    text = implicit ? "..." : text + 2;
    bool valid = parse_labels(&text, unnamed, result) && !*text;
    for (int label = 'A'; implicit && label < LABELS; label++)
        if (uses[label] == 1)
            valid &= push(result, label);
    for (int i = 0; i < result->count; i++)
        valid &= uses[result->at[i]] && find(result, result->at[i]) == i;
    return valid;
}

static bool parse(const char *text, Term *terms, int count, Ints *result) {
    int uses[LABELS] = {0};
    for (int i = 0; i < count; i++) {
        int rank = terms[i].value->shape.rank;
        if (i && *text++ != ',')
            return false;
        if (!parse_labels(&text, rank - count_letters(text), &terms[i].labels) || terms[i].labels.count != rank)
            return false;
        for (int axis = 0; axis < rank; axis++)
            uses[terms[i].labels.at[axis]]++;
    }
    return parse_result(text, uses, result);
}

static void sum_out(Builder *builder, Term *term, int axis) {
    Ints axes = {1, {axis}};
    if (!builder->failed && !sym_is(term->value->shape.dims[axis], 1))
        term->value = statistics_reduce(builder, term->value, REDUCE_SUM, &axes);
    term->value = rearrange_squeeze(builder, term->value, &axes);
    term->labels.count--;
    memmove(&term->labels.at[axis], &term->labels.at[axis + 1], (size_t)(term->labels.count - axis) * sizeof(int64_t));
}

/* Takes the diagonal of each repeated label, and drops the axes of size 1, which broadcast. */
static void tidy(Builder *builder, Term *term) {
    for (int axis = term->labels.count - 1; axis >= 0 && !builder->failed; axis--) {
        const Shape *shape = &term->value->shape;
        int first = find(&term->labels, term->labels.at[axis]);
        if (first != axis) {
            if (!ENSURE(builder, sym_eq(shape->dims[first], shape->dims[axis]), "shape-mismatch",
                        "axes %d and %d of %s have one label but differ in size", first, axis,
                        describe_shape(builder, shape)))
                return;
            Value *rows = make_arange(builder, shape->dims[first], first, shape->rank);
            Value *diagonal =
                broadcast_binary(builder, &op_eq, rows, make_arange(builder, shape->dims[axis], axis, shape->rank));
            term->value = broadcast_where(builder, diagonal, term->value, build_number(builder, term->value, 0));
        }
        if (first != axis || sym_is(shape->dims[axis], 1))
            sum_out(builder, term, axis);
    }
}

static void sum_unneeded(Builder *builder, Term *term, const int *needed, const Ints *shared) {
    for (int axis = term->labels.count - 1; axis >= 0; axis--)
        if (!needed[term->labels.at[axis]] && !ints_contain(shared, term->labels.at[axis]))
            sum_out(builder, term, axis);
}

/* Transposes to the batch labels, then those of the rows and of the columns, each merged into one axis. */
static Value *as_matrices(Builder *builder, const Term *term, const Ints *batch, const Ints *rows,
                          const Ints *columns) {
    const Ints *groups[] = {batch, rows, columns};
    Ints permutation = {0};
    Shape shape = make_ones_shape(builder->pool, batch->count + 2);
    for (int group = 0; group < 3; group++)
        for (int i = 0; i < groups[group]->count; i++) {
            int axis = find(&term->labels, groups[group]->at[i]), target = group ? batch->count + group - 1 : i;
            push(&permutation, axis);
            shape.dims[target] = sym_mul(shape.dims[target], term->value->shape.dims[axis]);
        }
    return build_reshape(builder, build_transpose(builder, term->value, &permutation), &shape);
}

static void append_axes(Ints *labels, Shape *shape, const Term *term, const Ints *chosen) {
    for (int i = 0; i < chosen->count; i++) {
        shape->dims[shape->rank++] = term->value->shape.dims[find(&term->labels, chosen->at[i])];
        push(labels, chosen->at[i]);
    }
}

static Term contract(Builder *builder, Term a, Term b, const int *needed) {
    sum_unneeded(builder, &a, needed, &b.labels);
    sum_unneeded(builder, &b, needed, &a.labels);
    Ints batch = {0}, rows = {0}, inner = {0}, columns = {0};
    for (int i = 0; i < a.labels.count && !builder->failed; i++) {
        int64_t label = a.labels.at[i];
        int other = find(&b.labels, label);
        push(other < 0 ? &rows : needed[label] ? &batch : &inner, label);
        if (other >= 0 && !needed[label] &&
            !ENSURE(builder, sym_eq(a.value->shape.dims[i], b.value->shape.dims[other]), "shape-mismatch",
                    "an axis that is summed over has the sizes %s and %s", sym_text(a.value->shape.dims[i]),
                    sym_text(b.value->shape.dims[other])))
            break;
    }
    for (int i = 0; i < b.labels.count; i++)
        if (!ints_contain(&a.labels, b.labels.at[i]))
            push(&columns, b.labels.at[i]);
    if (!ensure_rank_fits(builder, batch.count + 2) ||
        !ensure_rank_fits(builder, batch.count + rows.count + columns.count))
        return (Term){0};
    Value *left = as_matrices(builder, &a, &batch, &rows, &inner);
    Term product = {broadcast_matmul(builder, left, as_matrices(builder, &b, &batch, &inner, &columns)), batch};
    if (!product.value)
        return (Term){0};
    Shape shape = product.value->shape;
    shape.rank = batch.count;
    append_axes(&product.labels, &shape, &a, &rows);
    append_axes(&product.labels, &shape, &b, &columns);
    product.value = build_reshape(builder, product.value, &shape);
    return product;
}

static void count_labels(int *needed, const Ints *labels, int change) {
    for (int i = 0; i < labels->count; i++)
        needed[labels->at[i]] += change;
}

Value *einsum(Builder *builder, const char *equation, Value *const *operands, int count) {
    if (builder->failed)
        return NULL;
    Term *terms = ARENA_ARRAY(builder->context->arena, Term, count);
    for (int i = 0; i < count; i++)
        terms[i].value = operands[i];
    Ints result = {0};
    if (!parse(equation, terms, count, &result))
        return refuse(builder, "invalid-attribute",
                      "the equation '%s' is malformed, or does not fit the operands' ranks", equation);
    int needed[LABELS] = {0}; /* by the result and by the terms still to come */
    count_labels(needed, &result, 1);
    for (int i = 0; i < count; i++) {
        tidy(builder, &terms[i]);
        count_labels(needed, &terms[i].labels, i > 0);
    }
    Term total = terms[0];
    for (int i = 1; i < count; i++) {
        count_labels(needed, &terms[i].labels, -1);
        total = contract(builder, total, terms[i], needed);
    }
    sum_unneeded(builder, &total, needed, &(Ints){0});
    Ints permutation = {0}, dropped = {0};
    for (int i = 0; i < result.count; i++) {
        int axis = find(&total.labels, result.at[i]);
        push(axis < 0 ? &dropped : &permutation, axis < 0 ? i : axis);
    }
    return rearrange_unsqueeze(builder, build_transpose(builder, total.value, &permutation), &dropped);
}
