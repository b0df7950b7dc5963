/* The host program's simple statements. */
#include "codegen/host/statement.h"

#include "codegen/host/device.h"
#include "codegen/host/expression.h"

#include <string.h>

static void put_output(Host *host, const Storage *storage, const Shape *shape) {
    text_format(host->out, "  TN_TRY(!(%s = tn_output(f, %d, %s)));\n", host_pointer(host, storage), storage->number,
                host_syms(host, shape->dims, shape->rank));
}

void host_allocate(Host *host, const Storage *storage, DType dtype, const Shape *shape) {
    if (storage->kind != STORAGE_OUTPUT && storage->kind != STORAGE_POOLED)
        return;
    const char *bytes = host_bytes(host, dtype, shape);
    if (storage->kind == STORAGE_OUTPUT)
        put_output(host, storage, shape);
    else
        text_format(host->out, "  TN_TRY(tn_reserve(f, %d, %s, 0));\n", storage->number, bytes);
    host_reserve_on_device(host, storage, bytes, false);
}

static void put_append(Host *host, const Storage *storage, const Value *value) {
    const Placement *place = &host->plan->placements[value->id];
    const char *dims = host_syms(host, value->shape.dims, value->shape.rank);
    text_format(host->out, "  TN_TRY(tn_append(f, %d, %d, %d, %s, &%s));\n", storage->number,
                host_storage(host, value->node->operands[0])->number, place->axis, dims,
                host_sym(host, place->capacity));
}

static void put_device_append(Host *host, const Storage *storage, const Value *value) {
    const Value *past = value->node->operands[0];
    const Placement *placements = host->plan->placements;
    int axis = placements[value->id].axis;
    Shape *row = arena_copy(host->arena, &value->shape, sizeof value->shape);
    row->dims[axis] = sym_const(host->plan->context->pool, 1);
    put_output(host, storage, &value->shape);
    text_format(host->out, "  TN_TRY(device_append(f->run, &(DeviceAppend){%d, %d, %d, %s, %s, %s, &%s, &%s}));\n",
                storage->number, host_storage(host, past)->number, axis, host_sym(host, past->shape.dims[axis]),
                host_sym(host, value->shape.dims[axis]), host_bytes(host, value->dtype, row),
                host_sym(host, placements[past->id].capacity), host_sym(host, placements[value->id].capacity));
}

void host_define(Host *host, const Storage *storage, const Value *value) {
    if (host->plan->placements[value->id].capacity) {
        (host_is_gpu(host) ? put_device_append : put_append)(host, storage, value);
        return;
    }
    host_allocate(host, storage, stored_dtype(host->plan->placements, value), &value->shape);
}

void host_copy(Host *host, const Storage *to, const Value *from) {
    if (to == host_storage(host, from))
        return;
    if (from->kind != KIND_TENSOR) {
        text_format(host->out, "  TN_TRY(tn_%s_table(f, %d, %s));\n", to->kind == STORAGE_OUTPUT ? "output" : "copy",
                    to->number, host_data(host, from));
        return;
    }
    host_define(host, to, from);
    host_copy_bytes(host, to, "0", from, host_bytes(host, from->dtype, &from->shape));
}

void host_assign(Host *host, Sym symbol, Sym value) {
    const char *target = host_sym(host, symbol);
    text_format(host->out, "  %s = %s;\n", target, host_sym(host, value));
}

typedef LIST(Sym) SymList;

/* The condition's symbols, then the expressions that the message quotes, whose values the runtime substitutes. One
 * expression's text may occur within another's, so either all are substituted or none. */
static SymList shown_values(const Host *host, Sym condition, const char *message) {
    const Pool *pool = condition->pool;
    SymList shown = {0};
    for (int i = 0; i < condition->symbols.count; i++)
        LIST_PUSH(host->arena, shown, condition->symbols.at[i]);
    for (int i = 0; i < pool->quoted.count; i++) {
        Sym quoted = pool->quoted.at[i];
        if (!strstr(message, sym_text(quoted)))
            continue;
        for (int j = 0; j < quoted->symbols.count; j++)
            if (!symset_has(condition->symbols, quoted->symbols.at[j]) &&
                !plan_knows_at_start(host->plan, quoted->symbols.at[j]))
                return (SymList){shown.at, condition->symbols.count, shown.capacity};
        LIST_PUSH(host->arena, shown, quoted);
    }
    return shown;
}

void host_check(Host *host, Sym condition, const Failure *failure) {
    SymList shown = shown_values(host, condition, failure->message);
    text_format(host->out, "  if (!(%s))\n    return tn_stop(f, &(AbiFailure)%s, %d, (const char *[]){",
                host_sym(host, condition), host_failure(host, failure), shown.count);
    for (int i = 0; i < shown.count; i++) {
        text_quote(host->out, sym_text(shown.at[i]));
        text_put(host->out, ", ");
    }
    text_put(host->out, "0}, (int64_t[]){");
    for (int i = 0; i < shown.count; i++)
        text_format(host->out, "%s, ", host_sym(host, shown.at[i]));
    text_put(host->out, "0});\n");
}
