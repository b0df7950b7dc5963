/* The values of a Relay program while it is evaluated, and their types. */
#include "import/relay/evaluator.h"
#include "layers/checks.h"

enum { MAX_TUPLE_SIZE = 1 << 16 };

Term *term_of_tensor(Evaluator *evaluator, Value *tensor) {
    return arena_copy(evaluator->arena, &(Term){TERM_TENSOR, .tensor = tensor}, sizeof(Term));
}

static int depth_of(const Term *term) {
    return term->kind == TERM_TUPLE ? term->depth : 0;
}

Term *term_of_tuple(Evaluator *evaluator, Terms fields) {
    Term tuple = {TERM_TUPLE, .fields = fields};
    for (int i = 0; i < fields.count && tuple.size <= MAX_TUPLE_SIZE; i++) {
        tuple.size += 1 + fields.at[i]->size;
        tuple.depth = depth_of(fields.at[i]) < tuple.depth ? tuple.depth : depth_of(fields.at[i]) + 1;
    }
    if (tuple.size <= MAX_TUPLE_SIZE && tuple.depth <= RELAY_MAX_DEPTH)
        return arena_copy(evaluator->arena, &tuple, sizeof tuple);
    refuse(&evaluator->builder, "too-large", "a tuple has more than %d parts, or is nested more than %d deep",
           MAX_TUPLE_SIZE, RELAY_MAX_DEPTH);
    return term_of_tensor(evaluator, NULL);
}

Value *term_tensor(Evaluator *evaluator, const Term *term) {
    Builder *builder = &evaluator->builder;
    if (builder->failed)
        return NULL;
    if (term->kind == TERM_UNTYPED) {
        refuse(builder, "type-mismatch", "the type of %%%s cannot be inferred from its use here", term->name);
        diagnose_help(&builder->context->diagnostic, "give it a shape and a type where it is declared");
    } else if (term->kind != TERM_TENSOR) {
        refuse(builder, "type-mismatch", "a tensor is needed, but this is a %s",
               term->kind == TERM_TUPLE ? "tuple" : "function");
    }
    return term->tensor;
}

void term_flatten(Evaluator *evaluator, const Term *term, ValueList *tensors) {
    for (int i = 0; i < term->fields.count; i++)
        term_flatten(evaluator, term->fields.at[i], tensors);
    if (term->kind != TERM_TUPLE)
        LIST_PUSH(evaluator->arena, *tensors, term_tensor(evaluator, term));
}

Term *term_refill(Evaluator *evaluator, const Term *like, Value *const **tensors) {
    if (like->kind != TERM_TUPLE)
        return term_of_tensor(evaluator, *(*tensors)++);
    Terms fields = {0};
    for (int i = 0; i < like->fields.count; i++) {
        Term *field = term_refill(evaluator, like->fields.at[i], tensors);
        LIST_PUSH(evaluator->arena, fields, field);
    }
    return term_of_tuple(evaluator, fields);
}

bool type_is_concrete(const Syntax *type) {
    for (int i = 0; i < type->parts.count && type->kind == SYNTAX_TUPLE_TYPE; i++)
        if (!type_is_concrete(type->parts.at[i]))
            return false;
    return type->kind == SYNTAX_TUPLE_TYPE || type->kind == SYNTAX_TENSOR_TYPE;
}

Sym relay_size(Evaluator *evaluator, const Syntax *size) {
    Builder *builder = &evaluator->builder;
    if (size->kind == SYNTAX_NUMBER && dtype_is_whole(size->dtype))
        return sym_const(builder->pool, size->value.i);
    Sym known = map_get_pointer(&evaluator->sizes, size);
    if (known)
        return known;
    if (!evaluator->types || (size->kind != SYNTAX_SYMBOL && size->kind != SYNTAX_NONE)) {
        refuse(builder, "invalid-attribute", "a size is a whole number, or a symbol that an input's shape has");
        return sym_const(builder->pool, 1);
    }
    known = sym_symbol(builder->pool, size->kind == SYNTAX_SYMBOL ? size->text : "any", 0, SYM_MAX_SIZE);
    if (size->kind == SYNTAX_SYMBOL)
        map_put_pointer(&evaluator->sizes, size, known);
    return known;
}

Term *term_of_type(Evaluator *evaluator, const Syntax *type) {
    Builder *builder = &evaluator->builder;
    if (type->kind == SYNTAX_TUPLE_TYPE) {
        Terms fields = {0};
        for (int i = 0; i < type->parts.count; i++) {
            Term *field = term_of_type(evaluator, type->parts.at[i]);
            LIST_PUSH(evaluator->arena, fields, field);
        }
        return term_of_tuple(evaluator, fields);
    }
    DType dtype = dtype_from_name(type->text);
    if (!dtype || dtype == DTYPE_STRING)
        refuse(builder, "unsupported-type", "Tenon has no tensors of %s", type->text);
    if (!ensure_rank_fits(builder, type->parts.count))
        return term_of_tensor(evaluator, NULL);
    Shape shape = {.rank = type->parts.count};
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = relay_size(evaluator, type->parts.at[axis]);
        if (__builtin_mul_overflow(count, shape.dims[axis]->low ? shape.dims[axis]->low : 1, &count) ||
            count > MAX_ELEMENTS)
            return term_of_tensor(evaluator, refuse(builder, "too-large", "a tensor has too many elements"));
    }
    return term_of_tensor(evaluator, region_add_parameter(builder->context, evaluator->inputs, dtype, &shape));
}

static const char *describe_annotation(Arena *arena, const Syntax *type) {
    Text text = {.arena = arena};
    text_format(&text, "%s[", type->text);
    for (int axis = 0; axis < type->parts.count; axis++)
        text_format(&text, "%s%s", axis ? ", " : "", *type->parts.at[axis]->text ? type->parts.at[axis]->text : "?");
    return arena_format(arena, "%s]", text_string(&text));
}

void term_check_type(Evaluator *evaluator, const Term *term, const Syntax *type, const char *what) {
    Builder *builder = &evaluator->builder;
    if (builder->failed || term->kind == TERM_UNTYPED)
        return;
    if (type->kind == SYNTAX_TUPLE_TYPE && (term->kind != TERM_TUPLE || term->fields.count != type->parts.count))
        refuse(builder, "type-mismatch", "%s is declared as a tuple of %d, and is not one", what, type->parts.count);
    for (int i = 0; i < type->parts.count && type->kind == SYNTAX_TUPLE_TYPE && !builder->failed; i++)
        term_check_type(evaluator, term->fields.at[i], type->parts.at[i], what);
    const Value *tensor = type->kind == SYNTAX_TENSOR_TYPE ? term_tensor(evaluator, term) : NULL;
    if (!tensor)
        return;
    bool is_like = tensor->dtype == dtype_from_name(type->text);
    Sym fits = sym_const(builder->pool, is_like && tensor->shape.rank == type->parts.count);
    for (int axis = 0; axis < tensor->shape.rank && !sym_is(fits, 0) && !evaluator->is_reshaped; axis++)
        if (type->parts.at[axis]->kind == SYNTAX_NUMBER)
            fits = sym_and(fits, sym_eq(tensor->shape.dims[axis], relay_size(evaluator, type->parts.at[axis])));
    (void)ENSURE(builder, fits, is_like ? "shape-mismatch" : "type-mismatch", "%s is declared as %s, but is %s", what,
                 describe_annotation(evaluator->arena, type), describe_type(builder, tensor));
}
