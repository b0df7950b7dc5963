/* The patterns of containers, and the text of types. */
#include "ir/kind.h"

Shape pattern_unite(const Shape *a, const Shape *b) {
    if (a->rank == NO_RANK || b->rank == NO_RANK)
        return a->rank == NO_RANK ? *b : *a;
    Shape united = {.rank = a->rank == b->rank ? a->rank : ANY_RANK};
    for (int axis = 0; axis < united.rank; axis++)
        united.dims[axis] = a->dims[axis] == b->dims[axis] ? a->dims[axis] : sym_const(a->dims[axis]->pool, ANY_SIZE);
    return united;
}

bool pattern_covers(const Shape *pattern, const Shape *shape) {
    Shape united = pattern_unite(pattern, shape);
    return shape_equal(&united, pattern);
}

const char *size_text(Sym size) {
    return sym_is(size, ANY_SIZE) ? "?" : sym_text(size);
}

static void put_type(Text *text, Kind kind, DType dtype, const Shape *shape, const SymStyle *style,
                     const char *separator) {
    text_format(text, "%s%s%s", kind & KIND_OPTIONAL ? "optional " : "", kind & KIND_SEQUENCE ? "sequence " : "",
                dtype_name(dtype));
    if (shape->rank == NO_RANK)
        return;
    text_put(text, shape->rank == ANY_RANK ? "[..." : "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        text_put(text, axis ? separator : "");
        if (!style || sym_is(shape->dims[axis], ANY_SIZE))
            text_put(text, size_text(shape->dims[axis]));
        else
            sym_print(text, shape->dims[axis], style);
    }
    text_put(text, "]");
}

void type_print(Text *text, Kind kind, DType dtype, const Shape *shape, const SymStyle *style) {
    put_type(text, kind, dtype, shape, style, ", ");
}

const char *type_text(Arena *arena, Kind kind, DType dtype, const Shape *shape) {
    Text text = {.arena = arena};
    put_type(&text, kind, dtype, shape, NULL, shape_separator(shape));
    return text_string(&text);
}
