/* The ES module that loads a model, and its TypeScript types. Text from a model reaches them only as escaped strings.
 */
#include "artifact/wasm/wasm.h"
#include "platform/path.h"

#include <ctype.h>

/* No file that lacks this is replaced. */
#define BANNER "// Written by Tenon, which replaces this file whenever the model is compiled.\n"

/* Embedded by the build. */
extern const char wasm_loader[], wasm_types[];

static const char *path_beside(Arena *arena, const char *path, const char *extension) {
    size_t length = strlen(path), suffix = strlen(".wasm");
    length -= length > suffix && !strcmp(path + length - suffix, ".wasm") ? suffix : 0;
    return arena_format(arena, "%.*s%s", (int)length, path, extension);
}

Status wasm_check_loader(Context *context, const Program *program, const char *path) {
    for (const char *const *extension = (const char *const[]){".mjs", ".d.mts", NULL}; *extension; extension++) {
        const char *beside = path_beside(context->arena, path, *extension);
        TRY(output_check(&context->diagnostic, &program->read, beside));
        if (!file_exists(beside) || file_starts_with(beside, BANNER))
            continue;
        diagnose(&context->diagnostic, "unwritable-file", "'%s' exists, and Tenon did not write it", beside);
        return diagnose_help(&context->diagnostic, "give the model another name, or another folder");
    }
    return STATUS_OK;
}

static const char *array_type(DType dtype) {
    static const char *const names[] = {
        [DTYPE_F32] = "Float32", [DTYPE_F64] = "Float64", [DTYPE_F16] = "Uint16",   [DTYPE_BF16] = "Uint16",
        [DTYPE_I8] = "Int8",     [DTYPE_I16] = "Int16",   [DTYPE_I32] = "Int32",    [DTYPE_I64] = "BigInt64",
        [DTYPE_U16] = "Uint16",  [DTYPE_U32] = "Uint32",  [DTYPE_U64] = "BigUint64"};
    return (int)dtype < COUNT_OF(names) && names[dtype] ? names[dtype] : "Uint8";
}

static void put_member(Text *text, const char *name, const char *type, const Value *value) {
    text_put(text, "  \"");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        text_format(text, *at < ' ' || *at == '"' || *at == '\\' ? "\\x%02x" : "%c", *at);
    text_format(text, "\": %s<%sArray>;\n", type, array_type(value->dtype));
}

static void put_types(Text *text, const Graph *graph) {
    text_format(text, BANNER "%s\nexport interface Inputs {\n", wasm_types);
    for (int i = 0; i < graph_input_count(graph); i++)
        put_member(text, graph->body->parameters.at[i]->name, "Input", graph->body->parameters.at[i]);
    text_put(text, "}\n\nexport interface Outputs {\n");
    for (int i = 0; i < graph_output_count(graph); i++)
        put_member(text, graph->output_names.at[i], "Tensor", graph->body->results.at[i]);
    text_put(text, "}\n");
}

/* A literal URL is what bundlers look for. */
static void put_loader(Text *text, const char *name) {
    text_put(text, BANNER "const locate = () => new URL(\"./");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        text_format(text, (*at < 0x80 && isalnum(*at)) || strchr("-._", *at) ? "%c" : "%%%02X", *at);
    text_format(text, "\", import.meta.url);\n\n%s", wasm_loader);
}

Status wasm_write_loader(Context *context, const Program *program, const char *path) {
    Arena *arena = context->arena;
    Text loader = {.arena = arena}, types = {.arena = arena};
    put_loader(&loader, path_name(path));
    put_types(&types, program->graph);
    TRY(output_write(&context->diagnostic, &program->read, path_beside(arena, path, ".mjs"), loader.data,
                     loader.length));
    return output_write(&context->diagnostic, &program->read, path_beside(arena, path, ".d.mts"), types.data,
                        types.length);
}
