/* Parses IR text into another graph, as a function that is called there. */
#include "ir/text/parser.h"
#include "ir/text/text.h"

typedef struct GraphCall {
    Parser parser;
    Builder *builder;
    Map labels; /* the Token of each declared symbol */
    Map sizes;  /* the size that an argument has given it */
} GraphCall;

static Status declare_symbol(GraphCall *call) {
    Token *label = ARENA_NEW(call->parser.lexer.arena, Token);
    TRY(parse_symbol(&call->parser, label));
    map_put_pointer(&call->labels, map_get(&call->parser.symbols, label->start, label->length), label);
    return STATUS_OK;
}

/* Whether `size` is what is written. The first use of a symbol gives it its value. */
static Sym match_size(GraphCall *call, Sym written, Sym size) {
    const Token *label = map_get_pointer(&call->labels, written);
    Sym earlier = map_get_pointer(&call->sizes, written);
    if (!label || earlier)
        return sym_eq(earlier ? earlier : written, size);
    map_put_pointer(&call->sizes, written, size);
    map_put(&call->parser.symbols, label->start, label->length, size);
    return sym_and(sym_le(sym_const(size->pool, written->low), size),
                   sym_le(size, sym_const(size->pool, written->high)));
}

static Status pass_argument(GraphCall *call, const Value *argument) {
    Lexer *lexer = &call->parser.lexer;
    Token label;
    Type type;
    TRY(parse_label(lexer, &label));
    TRY(parse_true_name(lexer, &(const char *){NULL}));
    TRY(lexer_expect(lexer, ":"));
    TRY(parse_type(&call->parser, &type));
    bool is_like =
        type.kind == argument->kind && type.dtype == argument->dtype && type.shape.rank == argument->shape.rank;
    Sym fits = sym_const(call->builder->pool, is_like);
    for (int axis = 0; axis < type.shape.rank && is_like; axis++)
        fits = sym_and(fits, match_size(call, type.shape.dims[axis], argument->shape.dims[axis]));
    REQUIRE(call->builder, fits, is_like ? "shape-mismatch" : "type-mismatch",
            "it was made for %s[%s], but is given %s", dtype_name(type.dtype),
            type.shape.rank < 0 ? "" : shape_text(lexer->arena, &type.shape), value_type_text(lexer->arena, argument));
    TRY(define_value(&call->parser, label, argument));
    return lexer_end_line(lexer);
}

static Status parse_result(GraphCall *call, ValueList *results) {
    Lexer *lexer = &call->parser.lexer;
    Value *value;
    TRY(lexer_name(lexer, &(const char *){NULL}));
    TRY(lexer_expect(lexer, "="));
    TRY(parse_use(&call->parser, call->builder->region, &value));
    if (value->kind != KIND_TENSOR || value->dtype == DTYPE_STRING)
        return lexer_fail(lexer, lexer->token, "the output of a call must be a tensor of numbers");
    LIST_PUSH(lexer->arena, *results, value);
    return lexer_end_line(lexer);
}

static Status parse_call(GraphCall *call, const ValueList *arguments, ValueList *results) {
    Lexer *lexer = &call->parser.lexer;
    const Location *location = call->builder->location;
    int passed = 0;
    TRY(parse_header(lexer, &call->parser.version));
    while (lexer->token.kind != TOKEN_END) {
        call->builder->location = location;
        if (lexer_accept(lexer, "symbol"))
            TRY(declare_symbol(call));
        else if (passed < arguments->count && lexer_accept(lexer, "input"))
            TRY(pass_argument(call, arguments->at[passed++]));
        else if (lexer_accept(lexer, "output"))
            TRY(parse_result(call, results));
        else if (lexer_sees(lexer, "input"))
            break;
        else
            TRY(parse_node(&call->parser, call->builder));
    }
    call->builder->location = location;
    if (lexer->token.kind != TOKEN_END || passed < arguments->count || !results->count)
        return builder_fail(call->builder, "invalid-ir", "its text must have %d inputs, and an output",
                            arguments->count);
    return STATUS_OK;
}

bool graph_parse_call(Builder *builder, Span contents, const ValueList *arguments, ValueList *results) {
    Context *context = builder->context;
    Map empty = {.arena = context->arena};
    Lexer lexer = lexer_create(context->arena, &context->diagnostic, contents);
    GraphCall call = {{lexer, context, empty, empty, .is_call = true}, builder, empty, empty};
    context->has_calls = true;
    builder->failed = builder->failed || parse_call(&call, arguments, results) != STATUS_OK;
    return !builder->failed;
}
