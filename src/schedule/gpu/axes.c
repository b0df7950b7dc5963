/* Numbers the elements of some axes. */
#include "schedule/gpu/axes.h"

#include "loop/analysis.h"

Axes axes_select(const Shape *variables, SymSet chosen, bool are_in, Expr meaning, Sym offset) {
    Axes axes = {0};
    Shape *shape = &axes.shape;
    for (int i = 0; i < variables->rank; i++) {
        Sym variable = variables->dims[i], extent = variable->extent;
        if (symset_has(chosen, variable) != are_in)
            continue;
        Sym outer = shape->rank ? axes.variables.at[shape->rank - 1] : NULL;
        if (outer && expr_merges_loops(meaning, outer, variable) &&
            expr_merges_loops(expr_index(offset), outer, variable)) {
            axes.merged.dims[axes.merged.rank++] = outer;
            extent = sym_mul(extent, shape->dims[--shape->rank]);
        }
        axes.variables.at[shape->rank] = variable;
        shape->dims[shape->rank++] = extent;
    }
    return axes;
}

Shape axes_of_table(const Tabulation *table) {
    Shape variables = {0};
    for (int axis = 0; axis < table->shape.rank; axis++)
        if (!sym_is_const(table->index.at[axis]))
            variables.dims[variables.rank++] = table->index.at[axis];
    return variables;
}

int axes_width(const Axes *axes, int most) {
    return axes->shape.rank ? strip_width(axes->shape.dims[axes->shape.rank - 1], most) : 1;
}

static Shape in_strips(const Axes *axes, int width) {
    Shape shape = axes->shape;
    if (shape.rank)
        shape.dims[shape.rank - 1] = sym_over(shape.dims[shape.rank - 1], width);
    return shape;
}

Sym axes_strip_count(const Axes *axes, Pool *pool, int width) {
    Shape shape = in_strips(axes, width);
    return shape_count(pool, &shape);
}

void axes_bind(const Axes *axes, const Strip *strip, Sym number) {
    Shape shape = in_strips(axes, strip->width);
    Index index = index_unflatten(number, &shape);
    for (int i = 0; i < axes->merged.rank; i++)
        scope_bind(strip->scope, axes->merged.dims[i], sym_const(number->pool, 0));
    for (int axis = 0; axis < shape.rank; axis++) {
        Sym place = loop_bind(strip->function, "i", index.at[axis]);
        scope_bind(strip->scope, axes->variables.at[axis], axis == shape.rank - 1 ? strip_place(strip, place) : place);
    }
}
