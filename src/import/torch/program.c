/* Finds the exported program in an archive. Nothing here, or anywhere in this folder, reads a pickle. */
#include "import/torch/program.h"

#include "layers/checks.h"

#include <string.h>

/* A new major version is how PyTorch marks a change that readers cannot ignore. */
enum { SCHEMA_MAJOR = 8 };

#define EXPORT "torch.export.save(torch.export.export(model.eval(), (example,)), \"model.pt2\")"

static Status refuse_kind(Context *context, const Archive *archive, const char *kind, const char *help) {
    diagnose(&context->diagnostic, "foreign-file", "'%s' is %s", archive_name(archive), kind);
    return diagnose_help(&context->diagnostic, "%s", help);
}

static bool mentions(Span bytes, const char *word) {
    return memmem(bytes.data, bytes.size, word, strlen(word));
}

/* Explains a file from torch.save. A pickled module is recognised by the name of an attribute that every module
 * has. */
static Status refuse_pickle(Context *context, Archive *archive) {
    Span pickle;
    TRY(archive_borrow(archive, "data.pkl", &pickle));
    if (mentions(pickle, "_forward_hooks"))
        return refuse_kind(context, archive, "a module that torch.save has pickled, which only Python can read",
                           "if you trust it, load it with torch.load(path, weights_only=False), then " EXPORT);
    return refuse_kind(context, archive, "a state_dict or checkpoint from torch.save: it has weights, but no graph",
                       "build the model in Python, call its load_state_dict, then " EXPORT);
}

static Status refuse_archive(Context *context, Archive *archive) {
    if (archive_has(archive, "constants.pkl"))
        return refuse_kind(context, archive, "a TorchScript module, which only PyTorch can read",
                           "use the `tenon` command that pip installs, with --trust and --shape, or Python's "
                           "tenon.compile(path, example_inputs=(example,)). The file's name must end in .pt or .ts");
    if (archive_has(archive, "data.pkl"))
        return refuse_pickle(context, archive);
    if (archive_has(archive, "serialized_exported_program.json") || archive_find(archive, "data/weights/", ".pt"))
        return refuse_kind(context, archive, "a .pt2 archive from an older PyTorch, whose weights are pickled",
                           "with PyTorch 2.9 or later, torch.export.save(torch.export.load(path), \"new.pt2\")");
    if (archive_find(archive, "data/aotinductor/", ""))
        return refuse_kind(context, archive, "a package of code that AOTInductor has compiled, with no graph", EXPORT);
    return refuse_kind(context, archive, "a PyTorch archive with no exported program and weights in it", EXPORT);
}

static Status read_json(Context *context, Archive *archive, const char *member, json_t **root) {
    Span text;
    TRY(archive_read(archive, member, &text));
    return import_json(context, text, arena_format(context->arena, "%s:%s", archive_name(archive), member), root);
}

static Status read_index(Context *context, Archive *archive, const char *kind, const char *model, json_t **index) {
    const char *member = arena_format(context->arena, "data/%s/%s_%s_config.json", kind, model, kind);
    if (!archive_has(archive, member))
        return refuse_archive(context, archive);
    TRY(read_json(context, archive, member, index));
    *index = json_object_get(*index, "config");
    return STATUS_OK;
}

static Status check_version(Context *context, const Program *program) {
    const json_t *version = json_object_get(program->root, "schema_version");
    int64_t major = json_integer_value(json_object_get(version, "major"));
    if (major == SCHEMA_MAJOR)
        return STATUS_OK;
    diagnose(&context->diagnostic, "unsupported-schema",
             "'%s' is a .pt2 archive from PyTorch %s with version %lld of the schema, and Tenon reads version %d",
             archive_name(program->archive), program_text(program->root, "torch_version"), (long long)major,
             SCHEMA_MAJOR);
    return diagnose_help(&context->diagnostic, "%sexport it with PyTorch 2.9 to 2.13, or with torch.onnx.export",
                         major > SCHEMA_MAJOR ? "upgrade Tenon, or " : "");
}

Status program_open(Context *context, Span file, const char *name, Program *program) {
    static const char folder[] = "models/", suffix[] = ".json", usual[] = "models/model.json";
    *program = (Program){0};
    TRY(archive_open(context, file, name, &program->archive));
    Archive *archive = program->archive;
    const char *member = archive_has(archive, usual) ? usual : archive_find(archive, folder, suffix);
    if (!member)
        return refuse_archive(context, archive);
    TRY(read_json(context, archive, member, &program->root));
    program->module = json_object_get(program->root, "graph_module");
    program->graph = json_object_get(program->module, "graph");
    if (json_object_get(program->root, "schema_version"))
        TRY(check_version(context, program));
    if (!json_is_array(json_object_get(program->graph, "nodes")))
        return diagnose(&context->diagnostic, "invalid-model", "'%s' is damaged: %s holds no graph", name, member);
    const char *model =
        arena_string(context->arena, member + strlen(folder), strlen(member) - strlen(folder) - strlen(suffix));
    TRY(read_index(context, archive, "weights", model, &program->weights));
    return read_index(context, archive, "constants", model, &program->constants);
}

Tagged program_union(json_t *object) {
    json_t *body = json_object_size(object) == 1 ? json_object_at(object, 0) : NULL;
    return (Tagged){body ? json_key(body) : "", body};
}

const char *program_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *program_reference(json_t *argument) {
    Tagged tagged = program_union(argument);
    if (!strcmp(tagged.tag, "as_optional_tensor"))
        tagged = program_union(tagged.body);
    return json_string_value(json_object_get(tagged.body, strcmp(tagged.tag, "as_tensor") ? "as_name" : "name"));
}

enum { COMPLEX64 = 10, COMPLEX128 = 11 };

bool program_is_complex(const json_t *description) {
    int64_t code = json_integer_value(json_object_get(description, "dtype"));
    return code == COMPLEX64 || code == COMPLEX128;
}

/* By the schema's number for each. */
static const DType types[] = {
    [1] = DTYPE_U8,          [2] = DTYPE_I8,           [3] = DTYPE_I16,     [4] = DTYPE_I32,
    [5] = DTYPE_I64,         [6] = DTYPE_F16,          [7] = DTYPE_F32,     [8] = DTYPE_F64,
    [COMPLEX64] = DTYPE_F32, [COMPLEX128] = DTYPE_F64, [12] = DTYPE_BOOL,   [13] = DTYPE_BF16,
    [28] = DTYPE_U16,        [29] = DTYPE_F8E4M3FN,    [30] = DTYPE_F8E5M2, [31] = DTYPE_F8E4M3FNUZ,
    [32] = DTYPE_F8E5M2FNUZ, [33] = DTYPE_F8E8M0,      [34] = DTYPE_U32,    [35] = DTYPE_U64};

const char *program_type_name(int64_t code) {
    if (code == COMPLEX64 || code == COMPLEX128)
        return code == COMPLEX64 ? "complex64" : "complex128";
    return code > 0 && code < COUNT_OF(types) && types[code] ? dtype_name(types[code]) : NULL;
}

DType program_dtype(Builder *builder, const json_t *description, const char *what) {
    enum { STRIDED = 7 };
    int64_t code = json_integer_value(json_object_get(description, "dtype"));
    const json_t *layout = json_object_get(description, "layout");
    if (code < 1 || code >= COUNT_OF(types) || !types[code])
        refuse(builder, code ? "unsupported-type" : "invalid-model", "%s has no type that Tenon knows", what);
    else if (layout && json_integer_value(layout) != STRIDED)
        refuse(builder, "unsupported-type", "%s is not a dense tensor", what);
    else
        return types[code];
    return DTYPE_F32;
}

int64_t program_example_size(json_t *size) {
    json_t *hint = json_object_get(json_object_get(size, "as_expr"), "hint");
    const json_t *number = json_object_get(hint ? hint : size, "as_int");
    return json_is_integer(number) && json_integer_value(number) >= 0 ? json_integer_value(number) : -1;
}

bool program_is_contiguous(const json_t *description) {
    const json_t *sizes = json_object_get(description, "sizes"), *strides = json_object_get(description, "strides");
    int64_t dense = 1;
    for (size_t axis = json_array_size(sizes); axis-- > 0;) {
        int64_t size = program_example_size(json_array_get(sizes, axis));
        int64_t stride = program_example_size(json_array_get(strides, axis));
        if (size > 1 && stride >= 0 && stride != dense)
            return false;
        if (size <= 0 || __builtin_mul_overflow(dense, size, &dense))
            break;
    }
    return true;
}

static int64_t example_extent(const json_t *sizes, size_t axis) {
    json_t *size = json_array_get(sizes, axis);
    int64_t example = program_example_size(size);
    return json_object_get(size, "as_expr") && example < 2 ? 2 : example;
}

/* No two elements overlap if each axis's stride exceeds the extent of all the axes with shorter strides. */
bool program_may_overlap(const json_t *description) {
    const json_t *sizes = json_object_get(description, "sizes"), *strides = json_object_get(description, "strides");
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        double stride = (double)program_example_size(json_array_get(strides, axis)), reach = 0;
        for (size_t other = 0; other < json_array_size(sizes); other++) {
            double step = (double)program_example_size(json_array_get(strides, other));
            reach += other != axis && step <= stride ? step * (double)(example_extent(sizes, other) - 1) : 0;
        }
        if (example_extent(sizes, axis) > 1 && stride <= reach)
            return true;
    }
    return false;
}
