/* Turns what tracing assumed about the inputs' sizes into guards. Where `forward` tested a dynamic size, the graph
 * has only one branch, and the program lists the test as Python: "(L['x'].size()[0] % 3) == 0". A test that cannot be
 * parsed is still known to hold for the example inputs, so the model then accepts only their sizes. */
#include "import/torch/importer.h"

#include "ir/text/element_text.h"

#include <ctype.h>
#include <string.h>

enum { DEEPEST = 64, HEAVIEST = 256, HIGHEST_POWER = 8 };

/* One of Python's numbers. With neither member, it is something that the parser does not understand. */
typedef struct Number {
    Sym whole;   /* an int or a bool */
    Value *real; /* a float */
} Number;

typedef struct Parser {
    const char *at;
    Builder *builder;
    const TorchWalk *walk;
    int depth;
    Tensors inputs;     /* those that the test names */
    Text shown;         /* the test with the user's names for them */
    const char *copied; /* how much of the test `shown` has */
} Parser;

/* Each operation has a form for ints, for floats, or for both. */
typedef struct Operation {
    const char *word;
    Sym (*whole)(Sym, Sym);
    const OpDef *real;
} Operation;

static Number parse_conditional(Parser *parser);
static Number parse_signed(Parser *parser);

static bool accept(Parser *parser, const char *word) {
    parser->at += strspn(parser->at, " ");
    bool is_next = !strncmp(parser->at, word, strlen(word));
    parser->at += is_next ? strlen(word) : 0;
    return is_next;
}

static bool is_understood(Number a) {
    return a.whole || a.real;
}

static Number constant(const Parser *parser, int64_t value) {
    return (Number){.whole = sym_const(parser->builder->pool, value)};
}

static Value *as_real(Parser *parser, Number a) {
    return a.whole ? make_size(parser->builder, a.whole, DTYPE_F64) : a.real;
}

/* An integer or a truth value that the graph computes. */
static Number as_whole(Parser *parser, Value *value) {
    const Sym *elements = build_elements(parser->builder, value);
    return (Number){.whole = elements ? elements[0] : NULL};
}

static Number apply(Parser *parser, const Operation *operation, Number a, Number b) {
    if (a.whole && b.whole && operation->whole)
        return (Number){.whole =
                            a.whole->weight + b.whole->weight < HEAVIEST ? operation->whole(a.whole, b.whole) : NULL};
    if (!is_understood(a) || !is_understood(b) || !operation->real)
        return (Number){0};
    Value *left = as_real(parser, a),
          *result = broadcast_binary(parser->builder, operation->real, left, as_real(parser, b));
    return result && result->dtype == DTYPE_BOOL ? as_whole(parser, result) : (Number){.real = result};
}

static const Operation product = {"*", sym_mul, &op_mul}, difference = {"-", sym_sub, &op_sub};
static const Operation greater = {"max(", sym_max, &op_max}, lesser = {"min(", sym_min, &op_min};

static bool is_truth(Number a) {
    return a.whole && a.whole->low >= 0 && a.whole->high <= 1;
}

static Number negation(Number a) {
    return (Number){.whole = is_truth(a) ? sym_not(a.whole) : NULL};
}

static Number parse_literal(Parser *parser) {
    Builder *builder = parser->builder;
    if (!isdigit((unsigned char)*parser->at))
        return (Number){0};
    size_t length = strspn(parser->at, "0123456789.");
    if (parser->at[length] == 'e')
        length += 1 + (parser->at[length + 1] == '-' || parser->at[length + 1] == '+');
    length += strspn(parser->at + length, "0123456789");
    const char *word = arena_string(builder->context->arena, parser->at, length);
    parser->at += length;
    Scalar number;
    if (!strpbrk(word, ".e"))
        return element_parse(word, DTYPE_I64, &number.i, 0) ? constant(parser, number.i) : (Number){0};
    return (Number){.real = element_parse(word, DTYPE_F64, &number.f, 0) ? build_scalar(builder, DTYPE_F64, 0, number)
                                                                         : NULL};
}

static bool accept_step(Parser *parser, Text *path) {
    bool is_key = accept(parser, "[");
    size_t length = is_key               ? strcspn(parser->at, "]")
                    : *parser->at == '.' ? 1 + strcspn(parser->at + 1, ".[](), *")
                                         : 0;
    if (!parser->at[length] && is_key)
        return false;
    if (!is_key && (!length || parser->at[length] == '('))
        return false;
    text_put(path, path->length ? "_" : "");
    for (size_t i = !is_key; i < length; i++)
        if (parser->at[i] != '\'')
            text_format(path, "%c",
                        isalnum((unsigned char)parser->at[i]) ? tolower((unsigned char)parser->at[i]) : '_');
    parser->at += length + is_key;
    return true;
}

/* After "L": ['batch']['ids']. The graph calls that input batch_ids, or just ids if `batch` is **kwargs. */
static Tensor *parse_input(Parser *parser) {
    Text path = {.arena = parser->shown.arena};
    size_t second = 0;
    for (size_t length = 0; accept_step(parser, &path); length = path.length)
        second = second || !length ? second : length + 1;
    Tensor *input = map_get_string(&parser->walk->tensors, text_string(&path));
    if (!input || !input->input_name)
        input = map_get_string(&parser->walk->tensors, text_string(&path) + second);
    return input && input->input_name ? input : NULL;
}

static void note_input(Parser *parser, Tensor *input, const char *start, const char *suffix) {
    text_format(&parser->shown, "%.*s%s%s", (int)(start - parser->copied), parser->copied, input->input_name, suffix);
    parser->copied = parser->at;
    for (int i = 0; i < parser->inputs.count; i++)
        if (parser->inputs.at[i] == input)
            return;
    LIST_PUSH(parser->shown.arena, parser->inputs, input);
}

/* After "L": a size of an input, or an input that is a number. */
static Number parse_size(Parser *parser) {
    const char *start = parser->at - 1;
    Tensor *input = parse_input(parser);
    if (!input || !(input->is_number || accept(parser, ".size()")))
        return (Number){0};
    note_input(parser, input, start, input->is_number ? "" : ".shape");
    Value *value = input->value;
    if (input->is_number)
        return dtype_is_float(value->dtype) ? (Number){.real = value} : as_whole(parser, value);
    Sym axis = accept(parser, "[") ? parse_literal(parser).whole : NULL;
    return (Number){.whole = axis && axis->value < value->shape.rank && accept(parser, "]")
                                 ? value->shape.dims[axis->value]
                                 : NULL};
}

/* The arguments of a call, combined by `operation`; with NULL, the only one. */
static Number parse_arguments(Parser *parser, const Operation *operation) {
    Number result = parse_conditional(parser);
    while (operation && is_understood(result) && accept(parser, ","))
        result = apply(parser, operation, result, parse_conditional(parser));
    return accept(parser, ")") ? result : (Number){0};
}

static Number parse_function(Parser *parser, const OpDef *op, bool gives_int) {
    Builder *builder = parser->builder;
    Number argument = parse_arguments(parser, NULL);
    if (!is_understood(argument) || (gives_int && argument.whole))
        return argument;
    Value *result = op ? build_unary(builder, op, as_real(parser, argument)) : as_real(parser, argument);
    return gives_int ? as_whole(parser, build_cast(builder, result, DTYPE_I64)) : (Number){.real = result};
}

static Number parse_operand(Parser *parser) {
    static const struct {
        const char *word;
        const OpDef *op;
        bool gives_int;
    } functions[] = {{"math.floor(", &op_floor, true},  {"math.ceil(", &op_ceil, true},
                     {"math.trunc(", NULL, true},       {"round(", &op_round, true},
                     {"torch.sym_float(", NULL, false}, {"torch._sym_sqrt(", &op_sqrt, false},
                     {"math.sqrt(", &op_sqrt, false}};
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (accept(parser, functions[i].word))
            return parse_function(parser, functions[i].op, functions[i].gives_int);
    if (accept(parser, "abs(")) {
        Number argument = parse_arguments(parser, NULL);
        return apply(parser, &greater, argument, apply(parser, &difference, constant(parser, 0), argument));
    }
    return accept(parser, greater.word)  ? parse_arguments(parser, &greater)
           : accept(parser, lesser.word) ? parse_arguments(parser, &lesser)
           : accept(parser, "(")         ? parse_arguments(parser, NULL)
           : accept(parser, "True")      ? constant(parser, 1)
           : accept(parser, "False")     ? constant(parser, 0)
           : accept(parser, "L")         ? parse_size(parser)
                                         : parse_literal(parser);
}

/* Other powers are not parsed: if one were rounded differently from Python, a failing test could pass. */
static Number parse_power(Parser *parser) {
    Number base = parse_operand(parser);
    if (!is_understood(base) || !accept(parser, "**"))
        return base;
    Sym exponent = parse_signed(parser).whole;
    if (!base.whole || !exponent || !sym_is_const(exponent) || exponent->value < 0 || exponent->value > HIGHEST_POWER)
        return (Number){0};
    Number result = constant(parser, 1);
    for (int64_t i = 0; i < exponent->value; i++)
        result = apply(parser, &product, result, base);
    return result;
}

static Number parse_signed(Parser *parser) {
    if (++parser->depth > DEEPEST)
        return (Number){0};
    Number result = accept(parser, "-") ? apply(parser, &difference, constant(parser, 0), parse_signed(parser))
                                        : parse_power(parser);
    parser->depth--;
    return result;
}

/* Operands joined by any of `operations`, from left to right. The list ends with NULL. */
static Number parse_chain(Parser *parser, Number (*parse)(Parser *), const Operation *const *operations) {
    Number result = parse(parser);
    for (int i = 0; operations[i] && is_understood(result);)
        if (accept(parser, operations[i]->word)) {
            result = apply(parser, operations[i], result, parse(parser));
            i = 0;
        } else {
            i++;
        }
    return result;
}

static Number parse_product(Parser *parser) {
    static const Operation floored = {"//", sym_div, NULL}, ratio = {"/", NULL, &op_div}, rest = {"%", sym_mod, NULL};
    return parse_chain(parser, parse_signed, (const Operation *const[]){&product, &floored, &ratio, &rest, NULL});
}

static Number parse_sum(Parser *parser) {
    static const Operation sum = {"+", sym_add, &op_add};
    return parse_chain(parser, parse_product, (const Operation *const[]){&sum, &difference, NULL});
}

static Number parse_comparison(Parser *parser) {
    static const struct {
        Operation operation;
        bool is_swapped, is_negated;
    } relations[] = {{{"==", sym_eq, &op_eq}, false, false}, {{"!=", sym_eq, &op_eq}, false, true},
                     {{"<=", sym_le, &op_le}, false, false}, {{">=", sym_le, &op_le}, true, false},
                     {{"<", sym_lt, &op_lt}, false, false},  {{">", sym_lt, &op_lt}, true, false}};
    if (accept(parser, "not ("))
        return negation(parse_arguments(parser, NULL));
    Number left = parse_sum(parser);
    for (int i = 0; is_understood(left) && i < COUNT_OF(relations); i++) {
        if (!accept(parser, relations[i].operation.word))
            continue;
        Number right = parse_sum(parser);
        bool swaps = relations[i].is_swapped;
        Number holds = apply(parser, &relations[i].operation, swaps ? right : left, swaps ? left : right);
        return relations[i].is_negated ? negation(holds) : holds;
    }
    return left;
}

static Number parse_logic(Parser *parser, Number (*parse)(Parser *), const Operation *operation) {
    Number result = parse(parser);
    while (is_truth(result) && accept(parser, operation->word)) {
        Number next = parse(parser);
        result = is_truth(next) ? apply(parser, operation, result, next) : (Number){0};
    }
    return result;
}

static Number parse_conjunction(Parser *parser) {
    return parse_logic(parser, parse_comparison, &(Operation){"and ", sym_and, NULL});
}

static Number parse_conditional(Parser *parser) {
    if (++parser->depth > DEEPEST)
        return (Number){0};
    Number result = parse_logic(parser, parse_conjunction, &(Operation){"or ", sym_or, NULL});
    if (result.whole && accept(parser, "if ")) {
        Number test = parse_conditional(parser);
        Number otherwise = is_truth(test) && accept(parser, "else ") ? parse_conditional(parser) : (Number){0};
        Number step = apply(parser, &product, test, apply(parser, &difference, result, otherwise));
        result = otherwise.whole ? apply(parser, &(Operation){"+", sym_add, NULL}, otherwise, step) : (Number){0};
    }
    parser->depth--;
    return result;
}

static const char *describe_inputs(Builder *builder, const Tensors *inputs) {
    Text text = {.arena = builder->context->arena};
    for (int i = 0; i < inputs->count; i++) {
        const Tensor *input = inputs->at[i];
        text_format(&text, "%s%s is %s", i ? " and " : "", input->input_name,
                    input->is_number ? "another number" : describe_shape(builder, &input->value->shape));
    }
    return inputs->count ? text_string(&text) : "that never holds";
}

static void require_example_sizes(TorchImporter *importer, const TorchWalk *walk, const char *test) {
    Builder *builder = &importer->builder;
    const json_t *specs = json_object_get(json_object_get(importer->program.module, "signature"), "input_specs");
    for (size_t i = 0; i < json_array_size(specs); i++) {
        const char *name = program_reference(json_object_get(program_union(json_array_get(specs, i)).body, "arg"));
        const Tensor *input = name ? map_get_string(&walk->tensors, name) : NULL;
        if (!input || !input->input_name)
            continue;
        const json_t *description = json_object_get(json_object_get(walk->graph, "tensor_values"), name);
        const json_t *sizes = json_object_get(description, "sizes");
        bool is_known = !input->is_number && json_array_size(sizes) == (size_t)input->value->shape.rank;
        for (int axis = 0; is_known && axis < input->value->shape.rank; axis++) {
            int64_t example = program_example_size(json_array_get(sizes, (size_t)axis));
            is_known = example >= 0;
            if (is_known)
                torch_require_size(builder, input, axis, "==", example);
        }
        if (!is_known && !builder->failed) {
            refuse(builder, "unsupported-attribute", "the export assumed %s, which Tenon cannot check", test);
            diagnose_help(&builder->context->diagnostic, "export it without dynamic_shapes");
        }
    }
}

/* Tests of memory layout are skipped: strides are not part of a tensor's value, and Tenon's inputs have none. */
static bool tests_layout(const char *test) {
    return strstr(test, ".stride()") || strstr(test, ".storage_offset()");
}

void torch_guard_assumptions(TorchImporter *importer, const TorchWalk *walk) {
    Builder *builder = &importer->builder;
    Arena *arena = builder->context->arena;
    const json_t *tests = json_object_get(importer->program.root, "guards_code");
    builder->location = location_create(arena, "", "");
    if (!json_is_array(tests) && importer->symbols.count)
        require_example_sizes(importer, walk, "things that it does not list");
    for (size_t i = 0; i < json_array_size(tests) && !builder->failed; i++) {
        const char *test = json_string_value(json_array_get(tests, i));
        test = test ? test : "";
        if (tests_layout(test))
            continue;
        Parser parser = {test, builder, walk, .shown.arena = arena, .copied = test};
        Number holds = parse_conditional(&parser);
        bool overflowed = builder->pool->overflowed;
        builder->pool->overflowed = false;
        text_put(&parser.shown, parser.copied);
        if (is_truth(holds) && !*parser.at && !overflowed)
            requirement_add(builder, &(Requirement){holds.whole, text_string(&parser.shown),
                                                    describe_inputs(builder, &parser.inputs), TORCH_EXPORT_AGAIN});
        else
            require_example_sizes(importer, walk, test);
    }
}
