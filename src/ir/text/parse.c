/* Parses the statements of IR text. Every node goes through the builder, so it is typed like any other. */
#include "ir/text/parser.h"
#include "ir/text/text.h"
#include "ir/verify.h"

#include <inttypes.h>
#include <string.h>

/* A result as it is written. */
typedef struct Definition {
    Token label;
    bool has_type;
    Type type;
} Definition;

typedef LIST(Token) TokenList;

/* A node as it is written. */
typedef struct Statement {
    LIST(Definition) results;
    bool fused;
    Token op_name;
    const OpDef *op;
    ValueList operands;
    const void *attributes;
    TokenList binds;
    const Location *location;
    Region **regions;
} Statement;

Status parse_label(Lexer *lexer, Token *label) {
    *label = lexer->token;
    if (label->kind != TOKEN_VALUE)
        return lexer_fail_expecting(lexer, "a value such as %x");
    lexer_take(lexer);
    return STATUS_OK;
}

static const char *label_name(const Lexer *lexer, Token label) {
    return token_text(lexer, label) + 1;
}

Status define_value(Parser *parser, Token label, const Value *value) {
    if (map_get(&parser->values, label.start, label.length))
        return lexer_fail(&parser->lexer, label, "%s is defined twice", token_text(&parser->lexer, label));
    map_put(&parser->values, label.start, label.length, value);
    return STATUS_OK;
}

Status parse_use(Parser *parser, const Region *region, Value **value) {
    Lexer *lexer = &parser->lexer;
    Token label;
    TRY(parse_label(lexer, &label));
    *value = map_get(&parser->values, label.start, label.length);
    if (!*value)
        return lexer_fail(lexer, label, "%s is not defined", token_text(lexer, label));
    if ((*value)->node && !region_encloses((*value)->node->parent, region))
        return lexer_fail(lexer, label, "%s is defined in a region that has ended", token_text(lexer, label));
    return STATUS_OK;
}

static Status parse_uses(Parser *parser, const Region *region, ValueList *values) {
    if (parser->lexer.token.kind != TOKEN_VALUE)
        return STATUS_OK;
    do {
        Value *value;
        TRY(parse_use(parser, region, &value));
        LIST_PUSH(parser->context->arena, *values, value);
    } while (lexer_accept(&parser->lexer, ","));
    return STATUS_OK;
}

static Status parse_results(Parser *parser, Statement *statement) {
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind != TOKEN_VALUE)
        return STATUS_OK;
    do {
        Definition definition = {0};
        TRY(parse_label(lexer, &definition.label));
        definition.has_type = lexer_accept(lexer, ":");
        if (definition.has_type)
            TRY(parse_type(parser, &definition.type));
        LIST_PUSH(lexer->arena, statement->results, definition);
    } while (lexer_accept(lexer, ","));
    return lexer_expect(lexer, "=");
}

/* The name that an op has in text of the given version. */
static const char *op_name_in(int64_t version, const OpDef *op) {
    static const char *const renamed_in_2[][2] = {{"nms", "suppress"}, {"fft", "fourier"}};
    for (int i = 0; version < 2 && i < COUNT_OF(renamed_in_2); i++)
        if (!strcmp(op->name, renamed_in_2[i][0]))
            return renamed_in_2[i][1];
    return op->name;
}

static const OpDef *accept_op(Parser *parser, const OpTable *table) {
    for (int i = 0; i < table->count; i++)
        if (lexer_accept(&parser->lexer, op_name_in(parser->version, table->ops[i])))
            return table->ops[i];
    return NULL;
}

static Status parse_binds(Lexer *lexer, TokenList *binds) {
    TRY(lexer_expect(lexer, "["));
    for (bool more;;) {
        TRY(lexer_next_item(lexer, "]", binds->count, &more));
        if (!more)
            return STATUS_OK;
        if (lexer->token.kind != TOKEN_WORD)
            return lexer_fail_expecting(lexer, "a symbol");
        LIST_PUSH(lexer->arena, *binds, lexer_take(lexer));
    }
}

/* A node with no written location is its own layer, named after its result. */
static Status parse_location(Lexer *lexer, Statement *statement) {
    if (!lexer_accept(lexer, "@")) {
        const char *op = statement->op->name;
        const char *layer = statement->results.count ? label_name(lexer, statement->results.at[0].label) : op;
        statement->location = location_create(lexer->arena, layer, op);
        return STATUS_OK;
    }
    const Location **link = &statement->location;
    do {
        Location *place = ARENA_NEW(lexer->arena, Location);
        TRY(lexer_name(lexer, &place->op));
        TRY(lexer_name(lexer, &place->layer));
        *link = place;
        link = &place->also;
    } while (lexer_accept(lexer, ","));
    return STATUS_OK;
}

static void name_symbol(Parser *parser, Token label, Sym symbol) {
    ((SymNode *)symbol)->name = token_text(&parser->lexer, label);
    map_put(&parser->symbols, label.start, label.length, symbol);
}

static Status parse_parameters(Parser *parser, Region *body) {
    Lexer *lexer = &parser->lexer;
    do {
        Token label;
        Type type;
        TRY(parse_label(lexer, &label));
        TRY(lexer_expect(lexer, ":"));
        TRY(parse_type(parser, &type));
        Value *parameter = region_add_parameter(parser->context, body, type.dtype, &type.shape);
        parameter->kind = type.kind;
        TRY(define_value(parser, label, parameter));
    } while (lexer_accept(lexer, ","));
    return STATUS_OK;
}

/* The first line of a loop's body. */
static Status parse_iteration(Parser *parser, Region *body) {
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind != TOKEN_WORD)
        return lexer_fail_expecting(lexer, "a symbol");
    Token counter = lexer_take(lexer);
    Sym trips;
    TRY(lexer_expect(lexer, "below"));
    TRY(parse_size(parser, &trips));
    region_add_counter(parser->context, body, trips);
    name_symbol(parser, counter, body->counter);
    TokenList sizes = {0};
    if (lexer_accept(lexer, "binds"))
        TRY(parse_binds(lexer, &sizes));
    for (int i = 0; i < sizes.count; i++)
        name_symbol(parser, sizes.at[i], region_bind_size(parser->context, body));
    if (lexer_accept(lexer, "with"))
        TRY(parse_parameters(parser, body));
    return lexer_end_line(lexer);
}

static Status parse_region(Parser *parser, Region *region) {
    Lexer *lexer = &parser->lexer;
    if (++parser->depth > MAX_NESTING)
        return lexer_fail(lexer, lexer->token, "regions are nested more than %d deep", MAX_NESTING);
    TRY(lexer_expect(lexer, "{"));
    TRY(lexer_end_line(lexer));
    if (lexer_accept(lexer, "each"))
        TRY(parse_iteration(parser, region));
    Builder builder = builder_create(parser->context, region);
    while (!lexer_accept(lexer, "yield")) {
        if (lexer_sees(lexer, "}"))
            return lexer_fail_expecting(lexer, "'yield'");
        TRY(parse_node(parser, &builder));
    }
    TRY(parse_uses(parser, region, &region->results));
    TRY(lexer_end_line(lexer));
    parser->depth--;
    return lexer_expect(lexer, "}");
}

static Status parse_statement(Parser *parser, Region *region, Statement *statement) {
    Lexer *lexer = &parser->lexer;
    TRY(parse_results(parser, statement));
    statement->fused = lexer_accept(lexer, "fused");
    statement->op_name = lexer->token;
    const OpDef *op = statement->op = accept_op(parser, parser->context->ops);
    if (!op) {
        lexer_fail_expecting(lexer, "the name of an op");
        return STATUS_FAILED;
    }
    if (lexer_accept(lexer, "(")) {
        TRY(parse_uses(parser, region, &statement->operands));
        TRY(lexer_expect(lexer, ")"));
    }
    if (op->operand_count != VARIADIC && op->operand_count != statement->operands.count)
        return lexer_fail(lexer, statement->op_name, "%s takes %d operands, not %d", op->name, op->operand_count,
                          statement->operands.count);
    bool typed = statement->results.count == 1 && statement->results.at[0].has_type;
    TRY(parse_attributes(parser, op, typed ? &statement->results.at[0].type : NULL, &statement->attributes));
    if (lexer_accept(lexer, "binds"))
        TRY(parse_binds(lexer, &statement->binds));
    TRY(parse_location(lexer, statement));
    statement->regions = ARENA_ARRAY(lexer->arena, Region *, op->region_count);
    for (int i = 0; i < op->region_count; i++) {
        statement->regions[i] = region_create(parser->context, region);
        TRY(parse_region(parser, statement->regions[i]));
    }
    return lexer_end_line(lexer);
}

/* Only the type rule knows the true range of a bound symbol, so its symbols replace the declared ones. */
static Status adopt_bound_symbols(Parser *parser, Statement *statement, SymSet bound) {
    if (statement->binds.count != bound.count)
        return lexer_fail(&parser->lexer, statement->op_name, "this %s binds %d symbols, but 'binds' names %d",
                          statement->op->name, bound.count, statement->binds.count);
    for (int i = 0; i < bound.count; i++) {
        Token label = statement->binds.at[i];
        Sym declared = map_get(&parser->symbols, label.start, label.length);
        ((SymNode *)bound.at[i])->name =
            declared && declared->name ? declared->name : token_text(&parser->lexer, label);
        map_put(&parser->symbols, label.start, label.length, bound.at[i]);
        for (int result = 0; declared && result < statement->results.count; result++) {
            Shape *shape = &statement->results.at[result].type.shape;
            for (int axis = 0; axis < shape->rank; axis++)
                shape->dims[axis] = sym_substitute(shape->dims[axis], &declared, &bound.at[i], 1);
        }
    }
    return STATUS_OK;
}

static const char *as_written(const Lexer *lexer, Type type) {
    Text text = {.arena = lexer->arena};
    type_print(&text, type.kind, type.dtype, &type.shape, NULL);
    return text_string(&text);
}

static Status define_results(Parser *parser, const Statement *statement, Value *const *results, int count) {
    Lexer *lexer = &parser->lexer;
    if (statement->results.count != count)
        return lexer_fail(lexer, statement->op_name, "this %s has %d results, not %d", statement->op->name, count,
                          statement->results.count);
    for (int i = 0; i < count; i++) {
        const Definition *written = &statement->results.at[i];
        bool has_shape = parser->is_call || shape_equal(&written->type.shape, &results[i]->shape);
        if (written->has_type &&
            (written->type.kind != results[i]->kind || written->type.dtype != results[i]->dtype || !has_shape))
            return lexer_fail(
                lexer, written->label, "%s has the type %s, not %s", token_text(lexer, written->label),
                as_written(lexer,
                           (Type){.kind = results[i]->kind, .dtype = results[i]->dtype, .shape = results[i]->shape}),
                as_written(lexer, written->type));
        TRY(define_value(parser, written->label, results[i]));
    }
    return STATUS_OK;
}

Status parse_node(Parser *parser, Builder *builder) {
    Statement statement = {0};
    TRY(parse_statement(parser, builder->region, &statement));
    builder->location = statement.location;
    const ValueList *operands = &statement.operands;
    if (statement.op->kind == OP_HOST) {
        NodeSpec spec = {statement.op, operands->at, operands->count, statement.attributes, statement.regions};
        Node *node = build_node(builder, &spec);
        if (!node)
            return lexer_place_failure(&parser->lexer, statement.op_name);
        TRY(adopt_bound_symbols(parser, &statement, node->binds));
        return define_results(parser, &statement, node->results, node->result_count);
    }
    Value *value = build_value(builder, statement.op, operands->at, operands->count, statement.attributes);
    if (!value)
        return lexer_place_failure(&parser->lexer, statement.op_name);
    if (value->node && value->node->location == statement.location)
        value->node->fused = statement.fused;
    TRY(adopt_bound_symbols(parser, &statement, (SymSet){0}));
    return define_results(parser, &statement, &value, 1);
}

Status parse_true_name(Lexer *lexer, const char **name) {
    return lexer->token.kind == TOKEN_STRING ? lexer_name(lexer, name) : STATUS_OK;
}

Status parse_symbol(Parser *parser, Token *declared) {
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind != TOKEN_WORD)
        return lexer_fail_expecting(lexer, "a symbol");
    Token label = *declared = lexer_take(lexer);
    const char *name = token_text(lexer, label);
    if (map_get(&parser->symbols, label.start, label.length))
        return lexer_fail(lexer, label, "the symbol '%s' is declared twice", name);
    TRY(parse_true_name(lexer, &name));
    TRY(lexer_expect(lexer, "in"));
    Token start = lexer->token;
    Ints range;
    TRY(parse_ints(parser, &range));
    if (range.count != 2 || range.at[0] > range.at[1])
        return lexer_fail(lexer, start, "a range is [lowest, highest]");
    Sym symbol = sym_symbol(parser->context->pool, name, range.at[0], range.at[1]);
    map_put(&parser->symbols, label.start, label.length, symbol);
    return lexer_end_line(lexer);
}

static Status parse_input(Parser *parser, Graph *graph, Map *names) {
    Lexer *lexer = &parser->lexer;
    Token label;
    Type type;
    TRY(parse_label(lexer, &label));
    const char *name = label_name(lexer, label);
    TRY(parse_true_name(lexer, &name));
    TRY(lexer_expect(lexer, ":"));
    TRY(parse_type(parser, &type));
    if (type.shape.rank == NO_RANK)
        return lexer_fail_expecting(lexer, "'['");
    int64_t least_count = 1;
    for (int axis = 0; axis < type.shape.rank; axis++) {
        Sym size = type.shape.dims[axis];
        if (type.kind != KIND_TENSOR && !sym_is_const(size))
            return lexer_fail(lexer, label, "a size in a sequence or an optional input is a constant or '?'");
        if (type.kind != KIND_TENSOR && sym_is(size, ANY_SIZE))
            continue;
        if (size->low < 0 || !(sym_is_const(size) || (size->kind == SYM_SYMBOL && size->high <= SYM_MAX_SIZE)))
            return lexer_fail(lexer, label, "a size of an input is a constant or a symbol in [0, %" PRId64 "], not %s",
                              SYM_MAX_SIZE, sym_text(size));
        if (__builtin_mul_overflow(least_count, size->low ? size->low : 1, &least_count))
            return lexer_fail(lexer, label, "this input has too many elements");
    }
    if (map_get_string(names, name))
        return lexer_fail(lexer, label, "another input has this name");
    map_put_string(names, name, name);
    Value *input = value_create(parser->context, type.dtype, &type.shape);
    graph_add_input(parser->context, graph, input);
    input->kind = type.kind;
    input->name = name;
    TRY(define_value(parser, label, input));
    return lexer_end_line(lexer);
}

static Status parse_output(Parser *parser, Graph *graph) {
    const char *name;
    Value *value;
    TRY(lexer_name(&parser->lexer, &name));
    TRY(lexer_expect(&parser->lexer, "="));
    TRY(parse_use(parser, graph->body, &value));
    graph_add_output(parser->context, graph, name, value);
    return lexer_end_line(&parser->lexer);
}

static bool is_plain_input(const Graph *graph, const Value *value) {
    for (int i = 0; i < graph_input_count(graph); i++)
        if (graph->body->parameters.at[i] == value)
            return true;
    return false;
}

static Status parse_state(Parser *parser, Graph *graph) {
    Lexer *lexer = &parser->lexer;
    Token start = lexer->token;
    Value *input, *next;
    const void *initial = NULL;
    TRY(parse_use(parser, graph->body, &input));
    TRY(lexer_expect(lexer, "="));
    TRY(parse_use(parser, graph->body, &next));
    if (!is_plain_input(graph, input))
        return lexer_fail(lexer, start, "a state is an input, and is named once");
    if (!graph_can_keep(input, next))
        return lexer_fail(lexer, start, "this state is %s, but its next value is %s",
                          value_type_text(lexer->arena, input), value_type_text(lexer->arena, next));
    if (shape_static_count(&input->shape) >= 0 && lexer_accept(lexer, "initial")) {
        TRY(lexer_expect(lexer, "="));
        TRY(parse_data(lexer, &(Type){KIND_TENSOR, input->dtype, input->shape}, &initial));
    }
    graph_add_state(parser->context, graph, input, next, initial);
    return lexer_end_line(lexer);
}

static bool accept_magic(Lexer *lexer) {
    size_t length = strlen(IR_TEXT_MAGIC);
    const char *start = lexer->token.start;
    if ((size_t)(lexer->end - start) <= length || memcmp(start, IR_TEXT_MAGIC " ", length + 1) != 0)
        return false;
    while (lexer->token.start < start + length)
        lexer_take(lexer);
    return true;
}

Status parse_header(Lexer *lexer, int64_t *version) {
    if (!accept_magic(lexer))
        return lexer_fail_expecting(lexer, "'" IR_TEXT_MAGIC "' and a version");
    Token start = lexer->token;
    TRY(lexer_integer(lexer, version));
    if (*version < 1 || *version > IR_TEXT_VERSION)
        return lexer_fail(lexer, start, "this is IR text of version %" PRId64 ", but this Tenon reads versions 1 to %d",
                          *version, IR_TEXT_VERSION);
    return lexer_end_line(lexer);
}

bool is_ir_text(Span contents) {
    Lexer lexer = lexer_create(NULL, NULL, contents);
    return accept_magic(&lexer);
}

Status graph_parse(Context *context, Span contents, Graph **graph) {
    Map empty = {.arena = context->arena}, input_names = empty;
    Parser parser = {lexer_create(context->arena, &context->diagnostic, contents), context, empty, empty, .depth = 0};
    Lexer *lexer = &parser.lexer;
    *graph = graph_create(context);
    Builder builder = builder_create(context, (*graph)->body);
    TRY(parse_header(lexer, &parser.version));
    while (lexer->token.kind != TOKEN_END) {
        if (lexer_accept(lexer, "symbol"))
            TRY(parse_symbol(&parser, &(Token){0}));
        else if (lexer_accept(lexer, "input"))
            TRY(parse_input(&parser, *graph, &input_names));
        else if (lexer_accept(lexer, "output"))
            TRY(parse_output(&parser, *graph));
        else if (lexer_accept(lexer, "state"))
            TRY(parse_state(&parser, *graph));
        else
            TRY(parse_node(&parser, &builder));
    }
    if (!graph_output_count(*graph))
        return lexer_fail(lexer, lexer->token, "the graph has no output");
    return graph_verify(context, *graph);
}
