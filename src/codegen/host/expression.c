/* The host program's C expressions for sizes, tensors and errors. */
#include "codegen/host/expression.h"

#include <inttypes.h>

const char *host_bytes(Host *host, DType dtype, const Shape *shape) {
    Shape fixed = {0};
    const char *count = "1";
    for (int axis = 0; axis < shape->rank; axis++) {
        if (sym_is_const(shape->dims[axis]))
            fixed.dims[fixed.rank++] = shape->dims[axis];
        else
            count = arena_format(host->arena, "tn_size(%s, %s)", count, host_sym(host, shape->dims[axis]));
    }
    return arena_format(host->arena, "tn_bytes(tn_size(%s, %" PRId64 "), %d)", count, shape_static_count(&fixed),
                        dtype_bits(dtype));
}

/* frame->pointers holds the outputs, and then the input-sized parts of the workspace. */
int host_first_input_sized(const Host *host) {
    return host->plan->graph->body->results.count;
}

int host_pointer_count(const Host *host) {
    return host_first_input_sized(host) + host->plan->input_sized_count;
}

const char *host_base(const Storage *storage) {
    return storage->kind == STORAGE_FIXED ? "workspace" : storage->is_packed ? "packed" : "weights";
}

int64_t host_position(const Host *host, const Storage *storage) {
    if (storage->kind == STORAGE_WEIGHT || storage->kind == STORAGE_FIXED)
        return storage->offset;
    return storage->number + (storage->kind == STORAGE_INPUT_SIZED ? host_first_input_sized(host) : 0);
}

const char *host_pointer_at(const Host *host, const Storage *storage, const char *position) {
    switch (storage->kind) {
    case STORAGE_INPUT:
        return arena_format(host->arena, "(void *)f->run->inputs[%s].data", position);
    case STORAGE_WEIGHT:
    case STORAGE_FIXED:
        return arena_format(host->arena, "f->%s + %s", host_base(storage), position);
    case STORAGE_POOLED:
        return arena_format(host->arena, "f->pooled[%s].data", position);
    default:
        return arena_format(host->arena, "f->pointers[%s]", position);
    }
}

const char *host_pointer(const Host *host, const Storage *storage) {
    return host_pointer_at(host, storage, arena_format(host->arena, "%" PRId64, host_position(host, storage)));
}

const char *host_data(const Host *host, const Value *value) {
    return host_pointer(host, host_storage(host, value));
}

const char *host_element(Host *host, const Value *value, int index) {
    if (value->elements)
        return arena_format(host->arena, "(%s)", host_sym(host, value->elements[index]));
    return arena_format(host->arena, "%s((%s *)(%s))[%d]", value->dtype == DTYPE_BOOL ? "!!" : "",
                        print_storage_type(value->dtype), host_data(host, value), index);
}

const char *host_failure(const Host *host, const Failure *failure) {
    const char *fields[] = {failure->code, failure->location->layer, failure->location->op, failure->message};
    Text text = {.arena = host->arena};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        text_put(&text, i ? ", " : "{");
        text_quote(&text, fields[i]);
    }
    text_put(&text, "}");
    return text_string(&text);
}

const char *host_syms(Host *host, const Sym *values, int count) {
    Text text = {.arena = host->arena};
    for (int i = 0; i < count; i++)
        text_format(&text, "%s%s", i ? ", " : "(int64_t[]){", host_sym(host, values[i]));
    text_put(&text, count ? "}" : "0");
    return text_string(&text);
}
