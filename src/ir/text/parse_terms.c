/* Parses the terms of IR text: symbolic integers, types and attributes. */
#include "ir/attribute.h"
#include "ir/text/element_text.h"
#include "ir/text/parser.h"

#include <inttypes.h>

typedef LIST(Sym) SymList;

/* Symbolic integers. */

static Sym is_zero(Sym a) {
    return sym_eq(a, sym_const(a->pool, 0));
}

static Sym nonnegative(Sym a) {
    return sym_le(sym_const(a->pool, 0), a);
}

typedef struct SymFunction {
    const char *name;
    Sym (*unary)(Sym);
    Sym (*binary)(Sym, Sym);
} SymFunction;

static const SymFunction sym_functions[] = {
    {"div", NULL, sym_div},
    {"mod", NULL, sym_mod},
    {"min", NULL, sym_min},
    {"max", NULL, sym_max},
    {"broadcast", NULL, sym_broadcast},
    {"is_zero", is_zero, NULL},
    {"nonnegative", nonnegative, NULL},
};

static Status parse_sym(Parser *parser, bool declares, Sym *sym);

static Status parse_call(Parser *parser, Token name, bool declares, Sym *sym) {
    Lexer *lexer = &parser->lexer;
    const char *text = token_text(lexer, name);
    for (int i = 0; i < COUNT_OF(sym_functions); i++) {
        const SymFunction *function = &sym_functions[i];
        if (strcmp(function->name, text) != 0)
            continue;
        Sym first, second;
        TRY(parse_sym(parser, declares, &first));
        if (function->unary) {
            *sym = function->unary(first);
        } else {
            TRY(lexer_expect(lexer, ","));
            TRY(parse_sym(parser, declares, &second));
            *sym = function->binary(first, second);
        }
        return lexer_expect(lexer, ")");
    }
    return lexer_fail(lexer, name, "there is no function '%s' on sizes", text);
}

static Status parse_named(Parser *parser, bool declares, Sym *sym) {
    Lexer *lexer = &parser->lexer;
    Token name = lexer_take(lexer);
    if (lexer_accept(lexer, "("))
        return parse_call(parser, name, declares, sym);
    *sym = map_get(&parser->symbols, name.start, name.length);
    if (*sym)
        return STATUS_OK;
    if (!declares)
        return lexer_fail(lexer, name, "the symbol '%s' is not declared", token_text(lexer, name));
    *sym = sym_symbol(parser->context->pool, token_text(lexer, name), 0, SYM_MAX_SIZE);
    map_put(&parser->symbols, name.start, name.length, *sym);
    return STATUS_OK;
}

static Status parse_factor(Parser *parser, bool declares, Sym *sym) {
    Lexer *lexer = &parser->lexer;
    Lexer before = *lexer;
    bool negated = lexer_accept(lexer, "-");
    if (lexer->token.kind == TOKEN_WORD) {
        TRY(parse_named(parser, declares, sym));
    } else if (lexer_accept(lexer, "(")) {
        TRY(parse_sym(parser, declares, sym));
        TRY(lexer_expect(lexer, ")"));
    } else {
        /* The sign is part of a number: the lowest integer has no positive counterpart. */
        int64_t value;
        *lexer = before;
        TRY(lexer_integer(lexer, &value));
        *sym = sym_const(parser->context->pool, value);
        return STATUS_OK;
    }
    *sym = negated ? sym_times(*sym, -1) : *sym;
    return STATUS_OK;
}

static Status parse_product(Parser *parser, bool declares, Sym *sym) {
    TRY(parse_factor(parser, declares, sym));
    while (lexer_accept(&parser->lexer, "*")) {
        Sym factor;
        TRY(parse_factor(parser, declares, &factor));
        *sym = sym_mul(*sym, factor);
    }
    return STATUS_OK;
}

static Status parse_sym(Parser *parser, bool declares, Sym *sym) {
    Lexer *lexer = &parser->lexer;
    Token start = lexer->token;
    if (++parser->depth > MAX_NESTING)
        return lexer_fail(lexer, start, "this expression is nested more than %d deep", MAX_NESTING);
    TRY(parse_product(parser, declares, sym));
    /* A minus sign is left for the factor that follows it. */
    while (lexer_accept(lexer, "+") || lexer_sees(lexer, "-")) {
        Sym term;
        TRY(parse_product(parser, declares, &term));
        *sym = sym_add(*sym, term);
    }
    parser->depth--;
    if (parser->context->pool->overflowed)
        return lexer_fail(lexer, start, "this expression does not fit in 64 bits");
    return STATUS_OK;
}

Status parse_size(Parser *parser, Sym *size) {
    return parse_sym(parser, false, size);
}

static Status parse_sym_list(Parser *parser, bool declares, SymList *list) {
    TRY(lexer_expect(&parser->lexer, "["));
    for (bool more;;) {
        TRY(lexer_next_item(&parser->lexer, "]", list->count, &more));
        if (!more)
            return STATUS_OK;
        Sym sym = NULL;
        TRY(parse_sym(parser, declares, &sym));
        LIST_PUSH(parser->context->arena, *list, sym);
    }
}

/* Shapes and types. */

static Status parse_shape(Parser *parser, bool declares, Shape *shape) {
    Token start = parser->lexer.token;
    SymList list = {0};
    TRY(parse_sym_list(parser, declares, &list));
    if (list.count > MAX_RANK)
        return lexer_fail(&parser->lexer, start, "a tensor has at most %d axes", MAX_RANK);
    *shape = (Shape){.rank = list.count};
    for (int i = 0; i < list.count; i++)
        shape->dims[i] = list.at[i];
    return STATUS_OK;
}

Status parse_ints(Parser *parser, Ints *ints) {
    Lexer *lexer = &parser->lexer;
    *ints = (Ints){0};
    TRY(lexer_expect(lexer, "["));
    for (bool more;; ints->count++) {
        TRY(lexer_next_item(lexer, "]", ints->count, &more));
        if (!more)
            return STATUS_OK;
        if (ints->count == MAX_RANK)
            return lexer_fail(lexer, lexer->token, "this list holds at most %d integers", MAX_RANK);
        TRY(lexer_integer(lexer, &ints->at[ints->count]));
    }
}

static Status parse_dtype(Lexer *lexer, DType *dtype) {
    *dtype = dtype_from_name(token_text(lexer, lexer->token));
    if (*dtype == DTYPE_NONE)
        return lexer_fail_expecting(lexer, "an element type such as float32");
    lexer_take(lexer);
    return STATUS_OK;
}

static Status parse_pattern(Parser *parser, Shape *pattern) {
    Lexer *lexer = &parser->lexer;
    *pattern = (Shape){.rank = NO_RANK};
    if (!lexer_accept(lexer, "["))
        return STATUS_OK;
    pattern->rank = ANY_RANK;
    if (lexer_accept(lexer, ".")) {
        TRY(lexer_expect(lexer, "."));
        TRY(lexer_expect(lexer, "."));
        return lexer_expect(lexer, "]");
    }
    pattern->rank = 0;
    for (bool more;; pattern->rank++) {
        TRY(lexer_next_item(lexer, "]", pattern->rank, &more));
        if (!more)
            return STATUS_OK;
        if (pattern->rank == MAX_RANK)
            return lexer_fail(lexer, lexer->token, "a tensor has at most %d axes", MAX_RANK);
        pattern->dims[pattern->rank] = sym_const(parser->context->pool, ANY_SIZE);
        if (!lexer_accept(lexer, "?"))
            TRY(parse_size(parser, &pattern->dims[pattern->rank]));
    }
}

Status parse_type(Parser *parser, Type *type) {
    Lexer *lexer = &parser->lexer;
    type->kind = lexer_accept(lexer, "optional") ? KIND_OPTIONAL : KIND_TENSOR;
    type->kind |= lexer_accept(lexer, "sequence") ? KIND_SEQUENCE : KIND_TENSOR;
    TRY(parse_dtype(lexer, &type->dtype));
    return type->kind == KIND_TENSOR ? parse_shape(parser, true, &type->shape) : parse_pattern(parser, &type->shape);
}

/* The elements of constants. */

/* The number of elements that a list must have to fill `type`. */
static Status count_elements(Lexer *lexer, const Type *type, int64_t *count) {
    *count = 1;
    for (int axis = 0; axis < type->shape.rank; axis++) {
        Sym size = type->shape.dims[axis];
        if (!sym_is_const(size) || size->value < 0 || __builtin_mul_overflow(*count, size->value, count))
            return lexer_fail(lexer, lexer->token, "elements cannot fill the shape %s",
                              shape_text(lexer->arena, &type->shape));
    }
    return STATUS_OK;
}

static Status fail_count(Lexer *lexer, Token at, int64_t count) {
    return lexer_fail(lexer, at, "the result's type calls for exactly %" PRId64 " elements", count);
}

static Status parse_element(Lexer *lexer, DType dtype, void *data, int64_t index) {
    Lexer before = *lexer;
    if (element_parse(lexer_signed_text(lexer), dtype, data, index))
        return STATUS_OK;
    return lexer_fail_expecting(&before, arena_format(lexer->arena, "an element of type %s", dtype_name(dtype)));
}

static Status parse_element_list(Lexer *lexer, DType dtype, int64_t count, void *data) {
    Token start = lexer_take(lexer);
    for (int64_t i = 0;; i++) {
        bool more;
        TRY(lexer_next_item(lexer, "]", i, &more));
        if (more != (i < count))
            return fail_count(lexer, start, count);
        if (!more)
            return STATUS_OK;
        TRY(parse_element(lexer, dtype, data, i));
    }
}

static Status parse_repeated(Lexer *lexer, DType dtype, int64_t count, void *data) {
    uint64_t stored = 0;
    TRY(parse_element(lexer, dtype, &stored, 0));
    for (int64_t i = 0; i < count; i++)
        element_store_bits(dtype, data, i, stored);
    return STATUS_OK;
}

static int hex_digit(char byte) {
    return byte >= '0' && byte <= '9' ? byte - '0' : byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

static Status parse_hex(Lexer *lexer, DType dtype, int64_t count, uint8_t *bytes) {
    if (lexer->token.kind != TOKEN_STRING)
        return lexer_fail_expecting(lexer, "a string of hexadecimal digits");
    Token token = lexer_take(lexer);
    int64_t size = dtype_bytes(dtype, count);
    if ((int64_t)token.length - 2 != 2 * size)
        return fail_count(lexer, token, count);
    for (int64_t i = 0; i < size; i++) {
        int high = hex_digit(token.start[2 * i + 1]), low = hex_digit(token.start[2 * i + 2]);
        if (high < 0 || low < 0 || (dtype == DTYPE_BOOL && (high || low > 1)))
            return lexer_fail(lexer, token, "byte %" PRId64 " is not valid in %s data", i, dtype_name(dtype));
        bytes[i] = (uint8_t)(high * 16 + low);
    }
    return STATUS_OK;
}

Status parse_data(Lexer *lexer, const Type *type, const void **field) {
    int64_t count = 0;
    TRY(count_elements(lexer, type, &count));
    if (lexer_sees(lexer, "elided")) {
        lexer_fail(lexer, lexer->token, "the elements of this constant were left out of the text");
        return diagnose_help(lexer->diagnostic, "`tenon ir --weights` prints text that can be compiled");
    }
    bool spelled_out = lexer_sees(lexer, "[") || lexer_sees(lexer, "hex");
    if (spelled_out && count > lexer->end - lexer->token.start)
        return fail_count(lexer, lexer->token, count);
    if (!spelled_out && count > MAX_IMPLIED_ELEMENTS)
        return lexer_fail(lexer, lexer->token, "one number may stand for at most %d elements; broadcast it instead",
                          MAX_IMPLIED_ELEMENTS);
    void *data = arena_alloc(lexer->arena, (size_t)dtype_bytes(type->dtype, count));
    *field = data;
    if (lexer_accept(lexer, "hex"))
        return parse_hex(lexer, type->dtype, count, data);
    return (spelled_out ? parse_element_list : parse_repeated)(lexer, type->dtype, count, data);
}

static Status parse_symbolic_elements(Parser *parser, const Type *type, const Sym **field) {
    Token start = parser->lexer.token;
    SymList list = {0};
    int64_t count = 0;
    TRY(count_elements(&parser->lexer, type, &count));
    TRY(parse_sym_list(parser, false, &list));
    *field = list.at;
    return list.count == count ? STATUS_OK : fail_count(&parser->lexer, start, count);
}

/* Attributes. */

static Status parse_choice(Lexer *lexer, const char *const *choices, int *field) {
    Text all = {.arena = lexer->arena};
    for (*field = 0; choices[*field]; ++*field) {
        if (lexer_accept(lexer, choices[*field]))
            return STATUS_OK;
        text_format(&all, "%s%s", *field ? ", " : "one of ", choices[*field]);
    }
    return lexer_fail_expecting(lexer, text_string(&all));
}

static Status parse_attribute(Parser *parser, const AttributeDef *def, const Type *type, void *field) {
    Lexer *lexer = &parser->lexer;
    switch (def->kind) {
    case ATTRIBUTE_INT:
        return lexer_integer(lexer, field);
    case ATTRIBUTE_BOOL:
        return parse_element(lexer, DTYPE_BOOL, field, 0);
    case ATTRIBUTE_ENUM:
        return parse_choice(lexer, def->choices, field);
    case ATTRIBUTE_DTYPE:
        return parse_dtype(lexer, field);
    case ATTRIBUTE_INTS:
        return parse_ints(parser, field);
    case ATTRIBUTE_SYM:
        return parse_sym(parser, false, field);
    case ATTRIBUTE_SHAPE:
        return parse_shape(parser, false, field);
    case ATTRIBUTE_TEXT:
        return lexer_name(lexer, field);
    case ATTRIBUTE_SYMS:
    case ATTRIBUTE_DATA:
        break;
    }
    if (!type)
        return lexer_fail(lexer, lexer->token, "elements need a type on their result, as in %%c: float32[2] = ...");
    return def->kind == ATTRIBUTE_SYMS ? parse_symbolic_elements(parser, type, field) : parse_data(lexer, type, field);
}

static Status fail_unknown_attribute(Lexer *lexer, const OpDef *op) {
    Text known = {.arena = lexer->arena};
    FOR_EACH_ATTRIBUTE (def, op)
        text_format(&known, "%s%s", known.length ? ", " : "", def->name);
    lexer_fail(lexer, lexer->token, "%s has no attribute '%s'", op->name, token_text(lexer, lexer->token));
    return known.length ? diagnose_help(lexer->diagnostic, "it has %s", text_string(&known)) : STATUS_FAILED;
}

Status parse_attributes(Parser *parser, const OpDef *op, const Type *type, const void **attributes) {
    Lexer *lexer = &parser->lexer;
    char *fields = arena_alloc(lexer->arena, op->attributes_size);
    uint64_t given = 0; /* a bit for each attribute */
    *attributes = fields;
    while (lexer->token.kind == TOKEN_WORD && !lexer_sees(lexer, "binds")) {
        const AttributeDef *def = op->attributes;
        while (def && def->name && !lexer_sees(lexer, def->name))
            def++;
        if (!def || !def->name)
            return fail_unknown_attribute(lexer, op);
        Token name = lexer_take(lexer);
        uint64_t bit = UINT64_C(1) << (def - op->attributes);
        if ((given & bit) || (type && attribute_restates_type(def)))
            return lexer_fail(lexer, name, "'%s' is already given%s", def->name, given & bit ? "" : " by the type");
        given |= bit;
        TRY(lexer_expect(lexer, "="));
        TRY(parse_attribute(parser, def, type, fields + def->offset));
    }
    FOR_EACH_ATTRIBUTE (def, op) {
        if (def->is_flag || given >> (def - op->attributes) & 1)
            continue;
        if (!type || !attribute_restates_type(def))
            return lexer_fail(lexer, lexer->token, "%s needs the attribute '%s'", op->name, def->name);
        if (def->kind == ATTRIBUTE_DTYPE)
            *(DType *)(fields + def->offset) = type->dtype;
        else
            *(Shape *)(fields + def->offset) = type->shape;
    }
    return STATUS_OK;
}
