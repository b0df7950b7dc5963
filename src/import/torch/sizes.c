/* The program's symbolic sizes. Tenon infers sizes itself, so it needs only those of the inputs. PyTorch keeps these to
 * factor * symbol + offset, and writes them as SymPy's calls: Add(Mul(Integer(2), Symbol('s0', ...)), Integer(1)). */
#include "import/torch/importer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct Linear {
    const char *symbol; /* NULL for a number */
    int64_t factor, offset;
} Linear;

static bool accept(const char **at, const char *word) {
    bool is_next = !strncmp(*at, word, strlen(word));
    *at += is_next ? strlen(word) : 0;
    return is_next;
}

static bool is_modest(int64_t number) {
    return number >= -SYM_MAX_SIZE && number <= SYM_MAX_SIZE;
}

static bool parse(Arena *arena, const char **at, Linear *result, int depth) {
    enum { DEEPEST = 3 };
    *result = (Linear){0};
    if (accept(at, "Symbol('")) {
        *result = (Linear){arena_string(arena, *at, strcspn(*at, "'")), 1, 0};
        *at += strcspn(*at, ")");
    } else if (accept(at, "Integer(")) {
        char *end;
        result->offset = strtoll(*at, &end, 10);
        *at = end;
    } else {
        Linear a, b;
        bool is_sum = accept(at, "Add(");
        if (depth == DEEPEST || !(is_sum || accept(at, "Mul(")) || !parse(arena, at, &a, depth + 1) ||
            !accept(at, ", ") || !parse(arena, at, &b, depth + 1) || (a.symbol && b.symbol))
            return false;
        *result = (Linear){a.symbol ? a.symbol : b.symbol,
                           is_sum ? a.factor + b.factor : a.factor * b.offset + b.factor * a.offset,
                           is_sum ? a.offset + b.offset : a.offset * b.offset};
    }
    return accept(at, ")") && is_modest(result->factor) && is_modest(result->offset);
}

const char *torch_size_formula(const json_t *size) {
    return json_string_value(json_object_get(json_object_get(size, "as_expr"), "expr_str"));
}

static bool read_linear(Arena *arena, const json_t *size, Linear *linear) {
    const char *at = torch_size_formula(size);
    return at && parse(arena, &at, linear, 0) && linear->symbol && linear->factor > 0;
}

static Sym evaluate(const Linear *linear, Sym symbol) {
    return sym_plus(sym_times(symbol, linear->factor), linear->offset);
}

Sym torch_declared_size(const TorchImporter *importer, const json_t *size) {
    Linear linear;
    Sym symbol =
        read_linear(importer->symbols.arena, size, &linear) ? map_get_string(&importer->symbols, linear.symbol) : NULL;
    return symbol ? evaluate(&linear, symbol) : NULL;
}

static void require(Builder *builder, const Tensor *input, Sym holds, const char *condition) {
    const char *found = arena_format(builder->context->arena, "%s is %s", input->input_name,
                                     describe_shape(builder, &input->value->shape));
    requirement_add(builder, &(Requirement){holds, condition, found, TORCH_EXPORT_AGAIN});
}

void torch_require_size(Builder *builder, const Tensor *input, int axis, const char *relation, int64_t limit) {
    Sym size = input->value->shape.dims[axis], bound = sym_const(builder->pool, limit);
    Sym holds = *relation == '=' ? sym_eq(size, bound) : *relation == '<' ? sym_le(size, bound) : sym_le(bound, size);
    require(
        builder, input, holds,
        arena_format(builder->context->arena, "%s.shape[%d] %s %" PRId64, input->input_name, axis, relation, limit));
}

void torch_require_fixed_sizes(Builder *builder, const json_t *description, const Tensor *input) {
    const json_t *sizes = json_object_get(description, "sizes");
    int rank = input->value->shape.rank;
    builder->location = location_create(builder->context->arena, input->input_name, "Input");
    require(builder, input, sym_const(builder->pool, json_array_size(sizes) == (size_t)rank),
            arena_format(builder->context->arena, "%s.dim() == %zu", input->input_name, json_array_size(sizes)));
    for (int axis = 0; axis < rank && !builder->failed; axis++) {
        json_t *size = json_array_get(sizes, (size_t)axis);
        if (!torch_size_formula(size))
            torch_require_size(builder, input, axis, "==", program_example_size(size));
    }
}

/* Tracing assumes that every symbol is at least 2, so `if length > 1` leaves no guard, whatever range was declared.
 * Tenon's own exports assume only that it is positive, as does any export whose example had size 1 there. A leading
 * axis whose declared range includes 1 is a batch, and runs at size 1 as it does in PyTorch's own runtime. A symbol
 * that SymPy knows only to be nonnegative was traced as perhaps empty. */
static int64_t least_traced(const TorchImporter *importer, json_t *size, int axis) {
    if (strstr(torch_size_formula(size), "nonnegative=True"))
        return 0;
    bool reaches_one = archive_has(importer->program.archive, "extra/tenon_guards_cover_size_one") ||
                       program_example_size(size) == 1 || axis == 0;
    return reaches_one ? 1 : 2;
}

/* The graph may have lost branches that lie outside a symbol's range. */
static void guard_range(TorchImporter *importer, const Linear *linear, const Tensor *input, int axis, int64_t least) {
    Builder *builder = &importer->builder;
    const json_t *ranges = json_object_get(importer->program.root, "range_constraints");
    if (!json_object_size(ranges)) /* a graph from torch.compile, whose sizes Dynamo checks */
        return;
    const json_t *range = json_object_get(ranges, linear->symbol);
    const json_t *most = json_object_get(range, "max_val");
    int64_t low = json_integer_value(json_object_get(range, "min_val")), high = json_integer_value(most);
    low = low > least && is_modest(low) ? low : least;
    torch_require_size(builder, input, axis, ">=", linear->factor * low + linear->offset);
    if (json_is_integer(most) && is_modest(high))
        torch_require_size(builder, input, axis, "<=", linear->factor * high + linear->offset);
}

void torch_bind_sizes(TorchImporter *importer, const json_t *description, const Tensor *input) {
    Builder *builder = &importer->builder;
    Arena *arena = builder->context->arena;
    const Shape *shape = &input->value->shape;
    const json_t *sizes = json_object_get(description, "sizes");
    if (json_array_size(sizes) != (size_t)shape->rank)
        return;
    builder->location = location_create(arena, input->input_name, "Input");
    for (int axis = 0; axis < shape->rank; axis++) {
        json_t *declared = json_array_get(sizes, (size_t)axis);
        Linear linear;
        if (!read_linear(arena, declared, &linear))
            continue;
        Sym size = shape->dims[axis], symbol = map_get_string(&importer->symbols, linear.symbol);
        const char *what = arena_format(arena, "%s.shape[%d]", input->input_name, axis);
        if (symbol) {
            (void)ENSURE(builder, sym_eq(size, evaluate(&linear, symbol)), "shape-mismatch",
                         "the other sizes call for %s along axis %d, not %s", sym_text(evaluate(&linear, symbol)), axis,
                         sym_text(size));
        } else {
            symbol = sym_over(sym_plus(size, -linear.offset), linear.factor);
            map_put_string(&importer->symbols, linear.symbol, symbol);
            require(builder, input, sym_eq(size, evaluate(&linear, symbol)),
                    arena_format(arena, "%s == %" PRId64 " * n + %" PRId64, what, linear.factor, linear.offset));
        }
        guard_range(importer, &linear, input, axis, least_traced(importer, declared, axis));
    }
}
