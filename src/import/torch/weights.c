/* Reads stored tensors, as constants or as named weights. A member of the archive is a whole storage, of which a tensor
 * is a strided view. */
#include "import/weights.h"
#include "import/torch/program.h"
#include "layers/checks.h"

#include <inttypes.h>
#include <string.h>

typedef struct Strided {
    Ints sizes, strides;
    int64_t offset;
    int64_t count, reach; /* its elements, and those of the storage up to its last */
} Strided;

/* False if the numbers are missing, negative or too large. */
static bool read_layout(json_t *description, Strided *view) {
    const json_t *sizes = json_object_get(description, "sizes"), *strides = json_object_get(description, "strides");
    *view = (Strided){.offset = program_example_size(json_object_get(description, "storage_offset")), .count = 1};
    view->sizes.count = view->strides.count = (int)json_array_size(sizes);
    bool is_sound = view->offset >= 0 && !__builtin_add_overflow(view->offset, 1, &view->reach);
    for (int axis = 0; axis < view->sizes.count && is_sound; axis++) {
        int64_t size = view->sizes.at[axis] = program_example_size(json_array_get(sizes, (size_t)axis)), span;
        int64_t stride = view->strides.at[axis] = program_example_size(json_array_get(strides, (size_t)axis));
        is_sound = size >= 0 && stride >= 0 && !__builtin_mul_overflow(view->count, size, &view->count) &&
                   !__builtin_mul_overflow(size - 1, stride, &span) &&
                   !__builtin_add_overflow(view->reach, span, &view->reach);
    }
    return is_sound;
}

/* The axes, in order of decreasing stride. */
static Ints storage_order(const Strided *view) {
    Ints order = {view->sizes.count, {0}};
    for (int axis = 0; axis < order.count; axis++) {
        int place = axis;
        for (; place && view->strides.at[order.at[place - 1]] < view->strides.at[axis]; place--)
            order.at[place] = order.at[place - 1];
        order.at[place] = axis;
    }
    return order;
}

/* Whether the view has no gaps when its axes are in this order. Those with a stride of 0 repeat, and do not count. */
static bool is_dense(const Strided *view, const Ints *order) {
    int64_t dense = 1;
    for (int i = order->count - 1; i >= 0; i--) {
        int64_t size = view->sizes.at[order->at[i]], stride = view->strides.at[order->at[i]];
        if (size > 1 && stride && stride != dense)
            return false;
        dense *= stride ? size : 1;
    }
    return true;
}

static const void *copy_elements(Arena *arena, const Strided *view, const uint8_t *first, size_t width) {
    uint8_t *copy = arena_array(arena, (size_t)view->count, width);
    for (int64_t i = 0; i < view->count; i++) {
        int64_t offset = 0, rest = i;
        for (int axis = view->sizes.count - 1; axis >= 0; rest /= view->sizes.at[axis--])
            offset += rest % view->sizes.at[axis] * view->strides.at[axis];
        memcpy(copy + (size_t)i * width, first + (size_t)offset * width, width);
    }
    return copy;
}

/* Whether a copy would take far more memory than the file does. */
static bool is_vastly_repeated(const Strided *view) {
    return view->count > view->reach && view->count > MAX_IMPLIED_ELEMENTS;
}

/* A transposed or expanded weight stays in the file. Only one with gaps or overlaps is copied. */
static Value *build_view(Builder *builder, DType dtype, const Strided *view, const uint8_t *storage) {
    Shape shape = shape_from_ints(builder->pool, view->sizes.at, view->sizes.count), stored = shape;
    if (!view->count)
        return build_constant(builder, dtype, &shape, NULL);
    const uint8_t *first = storage + dtype_bytes(dtype, view->offset);
    Ints order = {view->sizes.count, {0}};
    for (int axis = 0; axis < order.count; axis++)
        order.at[axis] = axis;
    if (!is_dense(view, &order))
        order = storage_order(view);
    if (!is_dense(view, &order) && is_vastly_repeated(view))
        return refuse(builder, "too-large", "a weight that overlaps itself may have at most %d elements",
                      MAX_IMPLIED_ELEMENTS);
    if (!is_dense(view, &order))
        return build_constant(builder, dtype, &shape,
                              copy_elements(builder->context->arena, view, first, (size_t)dtype_bytes(dtype, 1)));
    for (int i = 0; i < order.count; i++)
        stored.dims[i] = view->strides.at[order.at[i]] ? shape.dims[order.at[i]] : sym_const(builder->pool, 1);
    Ints inverse = ints_inverse(&order);
    return build_broadcast(builder, build_transpose(builder, build_constant(builder, dtype, &stored, first), &inverse),
                           &shape);
}

/* The parts of a complex tensor alternate. */
static Value *build_parts(Builder *builder, DType dtype, Strided view, const uint8_t *storage, Value **imaginary) {
    for (int axis = 0; axis < view.sizes.count; axis++)
        view.strides.at[axis] = view.count && view.sizes.at[axis] > 1 ? 2 * view.strides.at[axis] : 0;
    view.offset = view.count ? 2 * view.offset + 1 : 0;
    *imaginary = build_view(builder, dtype, &view, storage);
    view.offset--;
    return build_view(builder, dtype, &view, storage);
}

static Status refuse_pickled(Builder *builder, const char *name) {
    builder_fail(builder, "pickled-payload", "'%s' is stored as a pickle, which could run code, so it is not read",
                 name);
    return diagnose_help(
        &builder->context->diagnostic,
        "it is a tensor subclass or a custom object; make it a plain tensor and export the model again");
}

typedef struct StoredTensor {
    DType dtype;
    bool is_complex, is_absent;
    Strided view;
    const uint8_t *storage;
} StoredTensor;

static json_t *find_entry(const Program *program, const char *name) {
    json_t *entry = json_object_get(program->weights, name);
    return entry ? entry : json_object_get(program->constants, name);
}

static bool is_pickled(const json_t *entry) {
    return json_is_true(json_object_get(entry, "use_pickle"));
}

const char *program_storage_name(const Program *program, const char *name) {
    return program_text(find_entry(program, name), "path_name");
}

/* The archive need not hold the elements of a weight that `is_replaced`. */
static Status read_stored(Builder *builder, const Program *program, const char *name, bool is_replaced,
                          StoredTensor *tensor) {
    json_t *entry = find_entry(program, name), *description = json_object_get(entry, "tensor_meta");
    TRY(builder_status(builder));
    if (!entry)
        return builder_fail(builder, "invalid-model", "the archive does not hold '%s'", name);
    if (is_pickled(entry))
        return refuse_pickled(builder, name);
    Arena *arena = builder->context->arena;
    tensor->dtype = program_dtype(builder, description, arena_format(arena, "'%s'", name));
    tensor->is_complex = program_is_complex(description);
    if (!ensure_rank_fits(builder, (int64_t)json_array_size(json_object_get(description, "sizes"))))
        return STATUS_FAILED;
    if (!read_layout(description, &tensor->view))
        return builder_fail(builder, "invalid-model", "the sizes or strides of '%s' are damaged", name);
    const char *folder = json_object_get(program->weights, name) ? "weights" : "constants";
    const char *member = arena_format(arena, "data/%s/%s", folder, program_storage_name(program, name));
    Span storage;
    if (archive_borrow(program->archive, member, &storage) != STATUS_OK) {
        builder->failed = true;
        return STATUS_FAILED;
    }
    tensor->storage = storage.data;
    size_t width = (size_t)dtype_bytes(tensor->dtype, tensor->is_complex ? 2 : 1);
    tensor->is_absent = tensor->view.count && (uint64_t)tensor->view.reach > storage.size / width;
    if (!tensor->is_absent || (is_replaced && !storage.size))
        return STATUS_OK;
    builder_fail(builder, "invalid-model", "'%s' reaches beyond the %zu bytes that are stored for it", name,
                 storage.size);
    return diagnose_help(&builder->context->diagnostic, "%s",
                         storage.size ? "download or export the model again"
                                      : "load real weights before exporting: fake and meta tensors have none");
}

static Strided row_major(const Strided *view) {
    Strided dense = {view->sizes, view->sizes, .count = view->count, .reach = view->count};
    int64_t stride = view->count ? 1 : 0;
    for (int axis = dense.sizes.count - 1; axis >= 0; stride *= dense.sizes.at[axis--])
        dense.strides.at[axis] = stride;
    return dense;
}

Value *program_weight(Builder *builder, const Program *program, const char *name, const void *replacement,
                      Value **imaginary) {
    StoredTensor tensor = {0};
    if (read_stored(builder, program, name, replacement, &tensor) != STATUS_OK)
        return NULL;
    Strided view = replacement ? row_major(&tensor.view) : tensor.view;
    const uint8_t *storage = replacement ? replacement : tensor.storage;
    return tensor.is_complex ? build_parts(builder, tensor.dtype, view, storage, imaginary)
                             : build_view(builder, tensor.dtype, &view, storage);
}

static bool is_row_major(const Strided *view) {
    Strided dense = row_major(view);
    for (int axis = 0; axis < view->sizes.count; axis++)
        if (view->sizes.at[axis] > 1 && view->strides.at[axis] != dense.strides.at[axis])
            return false;
    return true;
}

/* Names that are the same view of one storage are tied. `owners` has the first name of each view. */
static const char *find_owner(Map *owners, const StoredTensor *tensor, const char *name) {
    const Strided *view = &tensor->view;
    Text key = {.arena = owners->arena};
    text_format(&key, "%p %d %d %" PRId64, (const void *)tensor->storage, (int)tensor->dtype, tensor->is_complex,
                view->offset);
    for (int axis = 0; axis < view->sizes.count; axis++)
        text_format(&key, " %" PRId64 ":%" PRId64, view->sizes.at[axis], view->strides.at[axis]);
    if (!map_get_string(owners, text_string(&key)))
        map_put_string(owners, text_string(&key), name);
    return map_get_string(owners, text_string(&key));
}

static Status list_weight(Builder *builder, const Program *program, const char *name, bool is_replaced, Map *owners,
                          NamedWeights *weights) {
    Arena *arena = builder->context->arena;
    builder->location = location_create(arena, name, "Weight");
    StoredTensor tensor = {0};
    TRY(read_stored(builder, program, name, is_replaced, &tensor));
    const Strided *view = &tensor.view;
    if (is_vastly_repeated(view))
        return STATUS_OK;
    Ints dims = view->sizes;
    if (!ensure_rank_fits(builder, dims.count + tensor.is_complex))
        return STATUS_FAILED;
    if (tensor.is_complex)
        dims.at[dims.count++] = 2;
    size_t width = (size_t)dtype_bytes(tensor.dtype, tensor.is_complex ? 2 : 1);
    const uint8_t *first = view->count && !tensor.is_absent ? tensor.storage + (size_t)view->offset * width : NULL;
    named_weights_add(arena, weights, name, tensor.dtype, &dims,
                      !first || is_row_major(view) ? first : copy_elements(arena, view, first, width));
    weights->at[weights->count - 1].owner = find_owner(owners, &tensor, name);
    return STATUS_OK;
}

/* Tensor constants are left out: tracing makes them, and they can depend on the example's sizes. */
Status import_torch_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights) {
    Program program;
    TRY(program_open(context, file, options->name, &program));
    Builder builder = builder_create(context, NULL);
    Map owners = {.arena = context->arena}, replaced = owners;
    for (int i = 0; i < options->weights.count; i++)
        map_put_string(&replaced, options->weights.at[i].input, options);
    const json_t *specs = json_object_get(json_object_get(program.module, "signature"), "input_specs");
    for (size_t i = 0; i < json_array_size(specs); i++) {
        Tagged spec = program_union(json_array_get(specs, i));
        const char *name = program_text(spec.body, strcmp(spec.tag, "buffer") ? "parameter_name" : "buffer_name");
        if (*name && !is_pickled(find_entry(&program, name)))
            TRY(list_weight(&builder, &program, name, map_get_string(&replaced, name), &owners, weights));
    }
    return STATUS_OK;
}
