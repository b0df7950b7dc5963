/* Relay's layouts. A capital letter is an axis, and a number with the small letter is a part that is split off it. */
#include "import/relay/layer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct Layout {
    int rank;
    char letters[MAX_RANK + 1];
    int64_t parts[MAX_RANK]; /* the size of a small letter's axis */
} Layout;

static int place_of(const Layout *layout, int letter) {
    const char *found = strchr(layout->letters, letter);
    return found ? (int)(found - layout->letters) : -1;
}

static Layout parse_layout(Builder *builder, const char *text) {
    Layout layout = {0};
    bool is_valid = true;
    for (char *rest = (char *)text; *rest && is_valid; rest++) {
        int64_t part = isdigit((unsigned char)*rest) ? strtoll(rest, &rest, 10) : 0;
        is_valid = (part ? *rest >= 'a' && *rest <= 'z' && part <= SYM_MAX_SIZE : *rest >= 'A' && *rest <= 'Z') &&
                   layout.rank < MAX_RANK && place_of(&layout, *rest) < 0;
        if (!is_valid)
            break;
        layout.parts[layout.rank] = part;
        layout.letters[layout.rank++] = *rest;
    }
    for (int axis = 0; axis < layout.rank; axis++)
        is_valid = is_valid && place_of(&layout, toupper(layout.letters[axis])) >= 0;
    if (!is_valid)
        refuse(builder, "invalid-attribute", "'%s' is not a layout", text);
    return layout;
}

static bool parse_both(Builder *builder, const char *from, const char *to, Layout *source, Layout *target) {
    *source = parse_layout(builder, from);
    *target = parse_layout(builder, to);
    for (int letter = 'A'; letter <= 'Z' && !builder->failed; letter++)
        if ((place_of(source, letter) < 0) != (place_of(target, letter) < 0))
            refuse(builder, "invalid-attribute", "the layouts %s and %s have different axes", from, to);
    return !builder->failed;
}

/* The size of an axis of the target, in which the whole of its letter has `size`. */
static Sym split_size(Builder *builder, const Layout *target, int axis, Sym size) {
    int small = place_of(target, tolower(target->letters[axis]));
    if (small < 0 || !size)
        return size;
    Sym part = sym_const(builder->pool, target->parts[small]);
    (void)ENSURE(builder, sym_eq(sym_mod(size, part), sym_const(builder->pool, 0)), "shape-mismatch",
                 "an axis of size %s cannot be split into parts of %" PRId64, sym_text(size), part->value);
    return small == axis ? part : sym_div(size, part);
}

Shape relay_layout_shape(Builder *builder, const Shape *shape, const char *from, const char *to) {
    Layout source, target;
    if (!parse_both(builder, from, to, &source, &target))
        return *shape;
    Shape result = {.rank = target.rank};
    for (int axis = 0; axis < target.rank; axis++)
        result.dims[axis] =
            split_size(builder, &target, axis, shape->dims[place_of(&source, toupper(target.letters[axis]))]);
    return result;
}

/* Each part is moved next to its axis, and a reshape then merges the old parts and splits off the new. */
Value *relay_convert_layout(Builder *builder, Value *x, const char *from, const char *to) {
    Layout source, target;
    if (builder->failed || !parse_both(builder, from, to, &source, &target) ||
        !ensure_rank(builder, x, source.rank, arena_format(builder->context->arena, "a tensor of layout %s", from)))
        return NULL;
    Ints gathering = {0}, scattering = {.count = target.rank};
    Shape split = {0};
    for (int axis = 0; axis < target.rank; axis++) {
        if (target.parts[axis])
            continue;
        int letter = (unsigned char)target.letters[axis], old = place_of(&source, tolower(letter));
        Sym size = x->shape.dims[gathering.at[gathering.count++] = place_of(&source, letter)];
        if (old >= 0)
            size = sym_mul(size, x->shape.dims[gathering.at[gathering.count++] = old]);
        for (int i = 0, place = axis; i < 2 && place >= 0; i++, place = place_of(&target, tolower(letter))) {
            scattering.at[place] = split.rank;
            split.dims[split.rank++] = split_size(builder, &target, place, size);
        }
    }
    return build_transpose(builder, build_reshape(builder, build_transpose(builder, x, &gathering), &split),
                           &scattering);
}

const char *relay_plain_layout(Builder *builder, const char *lead, int spatial_rank) {
    return arena_format(builder->context->arena, "%s%s", lead, &"DHW"[3 - spatial_rank]);
}

Value *relay_channels_first(RelayLayer *layer, const char *name, int spatial_rank) {
    const char *plain = relay_plain_layout(layer->builder, "NC", spatial_rank);
    return relay_convert_layout(layer->builder, layer->inputs[0], attribute_string(&layer->attributes, name, plain),
                                plain);
}

Value *relay_restore_layout(RelayLayer *layer, Value *y, const char *name) {
    if (layer->builder->failed)
        return NULL;
    const char *plain = relay_plain_layout(layer->builder, "NC", y->shape.rank - 2);
    const char *own = attribute_string(&layer->attributes, name, plain);
    return relay_convert_layout(layer->builder, y, plain, attribute_string(&layer->attributes, "out_layout", own));
}
