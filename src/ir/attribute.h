/* Access to any op's attributes through their descriptors. */
#ifndef TENON_IR_ATTRIBUTE_H
#define TENON_IR_ATTRIBUTE_H

#include "ir/op.h"

#include <string.h>

#define FOR_EACH_ATTRIBUTE(def, op) for (const AttributeDef *def = (op)->attributes; (def) && (def)->name; (def)++)

static inline const void *attribute_field(const Node *node, const AttributeDef *def) {
    return (const char *)node->attributes + def->offset;
}

/* The Syms in an attribute. Only the kinds SYM, SHAPE and SYMS have any. */
static inline const Sym *attribute_syms(const Node *node, const AttributeDef *def, int64_t *count) {
    const void *field = attribute_field(node, def);
    if (def->kind == ATTRIBUTE_SHAPE) {
        *count = ((const Shape *)field)->rank;
        return ((const Shape *)field)->dims;
    }
    if (def->kind == ATTRIBUTE_SYMS) {
        *count = shape_static_count(&node->results[0]->shape);
        return *(const Sym *const *)field;
    }
    *count = def->kind == ATTRIBUTE_SYM;
    return (const Sym *)field;
}

static inline bool attribute_is_unset(const Node *node, const AttributeDef *def) {
    return def->is_flag && !*(const bool *)attribute_field(node, def);
}

/* The attributes "dtype" and "shape" give the result's type, so the text form need not repeat them. */
static inline bool attribute_restates_type(const AttributeDef *def) {
    return (def->kind == ATTRIBUTE_DTYPE && !strcmp(def->name, "dtype")) ||
           (def->kind == ATTRIBUTE_SHAPE && !strcmp(def->name, "shape"));
}

#endif
