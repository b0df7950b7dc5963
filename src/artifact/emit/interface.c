/* The two files through which a program reaches an emitted model: NAME.h and NAME.c. Ports are numbered, since text
 * from a model may reach C only as an escaped string. */
#include "artifact/emit/interface.h"

#include "artifact/runtime_files.h"
#include "artifact/variants.h"
#include "base/integer.h"
#include "codegen/print/types.h"
#include "runtime/header.h"

#include <inttypes.h>
#include <string.h>

Interface interface_plan(Arena *arena, const char *name, const Program *program, int64_t header_bytes) {
    int count = variant_number(program) + 1;
    Interface interface = {arena,
                           name,
                           program,
                           header_bytes,
                           count,
                           ARENA_ARRAY(arena, const Program *, count),
                           ARENA_ARRAY(arena, FixedPlan, count)};
    for (; program; program = program->better) {
        interface.variants[--count] = program;
        interface.plans[count] = fixed_plan(program);
    }
    return interface;
}

const char *interface_prefix(const Interface *interface, int variant) {
    return arena_format(interface->arena, "%s_variant_%d", interface->name, variant);
}

static const char *obstacle_of(const Interface *interface) {
    for (int i = 0; i < interface->variant_count; i++)
        if (interface->plans[i].obstacle)
            return interface->plans[i].obstacle;
    return NULL;
}

static bool has_system(const Interface *interface) {
    return interface->program->target->system != SYSTEM_NONE;
}

static const char *in_capitals(const Interface *interface) {
    char *capitals = arena_string(interface->arena, interface->name, strlen(interface->name));
    for (char *at = capitals; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    return capitals;
}

/* Writes `pattern` with the model's name for each '@', and the same in capitals for each '$'. */
static void put_named(Text *text, const Interface *interface, const char *pattern) {
    while (*pattern) {
        size_t length = strcspn(pattern, "@$");
        text_append(text, pattern, length);
        pattern += length;
        if (*pattern)
            text_put(text, *pattern++ == '@' ? interface->name : in_capitals(interface));
    }
}

static void put_port(Text *text, const char *macro, const char *name, const Value *value) {
    int64_t count = shape_static_count(&value->shape);
    text_format(text, "#define %s_NAME ", macro);
    text_quote(text, name);
    text_format(text, "\n#define %s_TYPE ", macro);
    text_quote(text, value_type_text(text->arena, value));
    text_put(text, "\n");
    if (value->kind == KIND_TENSOR && count >= 0)
        text_format(text, "#define %s_COUNT %" PRId64 "\n#define %s_BYTES %" PRId64 "\n", macro, count, macro,
                    dtype_bytes(value->dtype, count));
}

static void put_ports(Text *text, const Interface *interface) {
    const Graph *graph = interface->program->graph;
    const char *capitals = in_capitals(interface);
    for (int i = 0; i < graph_input_count(graph); i++)
        put_port(text, arena_format(text->arena, "%s_INPUT_%d", capitals, i), graph->body->parameters.at[i]->name,
                 graph->body->parameters.at[i]);
    for (int i = 0; i < graph_output_count(graph); i++)
        put_port(text, arena_format(text->arena, "%s_OUTPUT_%d", capitals, i), graph->output_names.at[i],
                 graph->body->results.at[i]);
}

static void put_run_prototype(Text *text, const Interface *interface) {
    const Region *body = interface->program->graph->body;
    put_named(text, interface, "tenon_status @_run(@_memory *memory");
    for (int i = 0; i < body->parameters.count; i++)
        text_format(text, ",\n    const %s *input_%d", print_storage_type(body->parameters.at[i]->dtype), i);
    for (int i = 0; i < body->results.count; i++)
        text_format(text, ",\n    %s *output_%d", print_storage_type(body->results.at[i]->dtype), i);
    text_put(text, ")");
}

static void put_memory(Text *text, const Interface *interface) {
    int64_t bytes = 1, steps = 1;
    for (int i = 0; i < interface->variant_count; i++) {
        bytes = int_max(bytes, fixed_layout_bytes(&interface->plans[i].layout));
        steps = int_max(steps, interface->variants[i]->steps.count);
    }
    put_named(text, interface,
              "\n/* All the memory of a run. Make one static for each thread that runs the model. */\n"
              "typedef struct @_memory {\n");
    text_format(text, "    unsigned char bytes[%" PRId64 "] __attribute__((aligned(64)));\n", bytes);
    if (interface->plans[0].is_random)
        text_format(text,
                    "    uint64_t seed;        /* of the random layers */\n"
                    "    uint64_t turns[%" PRId64 "]; /* zero at first, and to restart their numbers */\n",
                    steps);
    put_named(text, interface,
              "    struct {\n"
              "        const char *code, *layer, *op, *message;\n"
              "    } failure; /* why the last run failed, if it did */\n"
              "} @_memory;\n");
}

void interface_put_header(Text *text, const Interface *interface) {
    put_named(text, interface,
              "/* The model '@'. Compile every .c file of this folder and of its folder 'tenon', with -O2, and link\n");
    text_put(text, has_system(interface) ? " * with -lm -pthread. */\n" : " * with -lm and -Wl,--gc-sections. */\n");
    put_named(text, interface,
              "#ifndef TENON_MODEL_@_H\n#define TENON_MODEL_@_H\n\n"
              "#include \"tenon/runtime.h\"\n\n"
              "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    put_ports(text, interface);
    if (has_system(interface))
        put_named(text, interface,
                  "\n/* In place of tenon_model_load: the model, for contexts with any number of threads. */\n"
                  "tenon_status @_open(tenon_model **opened, tenon_error **error);\n");
    if (obstacle_of(interface)) {
        put_named(text, interface, "\n/* Why there is no @_run, which needs no heap. */\n#define $_NEEDS_HEAP ");
        text_quote(text, obstacle_of(interface));
        text_put(text, "\n");
    } else {
        put_memory(text, interface);
        text_put(text,
                 "\n/* Runs the model on the caller's thread, with no heap. Tensors are dense and row-major, and no\n"
                 " * output overlaps another tensor. */\n");
        put_run_prototype(text, interface);
        text_put(text, ";\n");
    }
    text_put(text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

/* The assembler reads the weights, because a C compiler would take minutes over them. Their file is named after this
 * one so that __FILE__ finds it from any working folder. */
static void put_weights(Text *text, const Interface *interface) {
    enum { VECTOR_ALIGNMENT = 64 };
    put_named(text, interface, "#ifndef $_WEIGHTS_FILE\n#define $_WEIGHTS_FILE __FILE__ \".weights\"\n#endif\n");
    text_format(text, "TENON_LINK_FILE(%s_weights, %s_WEIGHTS_FILE, %d);\n\n", interface->name, in_capitals(interface),
                has_system(interface) ? WEIGHTS_ALIGNMENT : VECTOR_ALIGNMENT);
}

static void put_description(Text *text, const Interface *interface) {
    for (int i = 0; i < interface->variant_count; i++)
        text_format(text, "int32_t %s_entry(AbiRun *run);\n", interface_prefix(interface, i));
    runtime_put_routines(text, interface->program);
    text_put(text, "\nstatic const LinkedVariant variants[] = {\n");
    for (int i = 0; i < interface->variant_count; i++) {
        FixedLayout layout = obstacle_of(interface) ? (FixedLayout){0} : interface->plans[i].layout;
        text_format(text,
                    "    {%s_entry, %" PRIu64 ", {%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                    "}}, /* %s */\n",
                    interface_prefix(interface, i), variant_features(interface->variants[i]), layout.frame_bytes,
                    layout.workspace_bytes, layout.pooled_count, layout.pooled_bytes, layout.scratch_bytes,
                    interface->variants[i]->target->name);
    }
    put_named(text, interface,
              arena_format(text->arena,
                           "};\nstatic const LinkedModel linked = {\"@\", @_weights, %" PRId64 ", %" PRId64
                           ", @_weights_end, variants, %d, routines};\n",
                           interface->program->weight_bytes, interface->header_bytes, interface->variant_count));
}

static void put_run(Text *text, const Interface *interface) {
    const Region *body = interface->program->graph->body;
    put_run_prototype(text, interface);
    text_put(text, " {\n    const AbiTensor inputs[] = {");
    for (int i = 0; i < body->parameters.count; i++)
        text_format(text, "{input_%d, 0}, ", i);
    text_put(text, "{0, 0}};\n    void *const outputs[] = {");
    for (int i = 0; i < body->results.count; i++)
        text_format(text, "output_%d, ", i);
    text_format(text,
                "0};\n"
                "    FixedRun run = {inputs, outputs, memory->bytes, %s, {\"\", \"\", \"\", \"\"}};\n"
                "    tenon_status status = tenon_linked_run(&linked, &run);\n"
                "    memory->failure.code = run.failure.code;\n"
                "    memory->failure.layer = run.failure.layer;\n"
                "    memory->failure.op = run.failure.op;\n"
                "    memory->failure.message = run.failure.message;\n"
                "    return status;\n}\n",
                interface->plans[0].is_random ? "memory->seed, memory->turns" : "0, 0");
}

void interface_put_source(Text *text, const Interface *interface) {
    put_named(text, interface, "#include \"@.h\"\n#include \"tenon/linked.h\"\n\n");
    text_format(
        text,
        "#if TENON_LINKED_VERSION != %d\n"
        "#error \"another version of Tenon wrote the runtime in this folder: emit this model again\"\n#endif\n\n",
        TENON_LINKED_VERSION);
    put_weights(text, interface);
    put_description(text, interface);
    if (has_system(interface))
        put_named(text, interface,
                  "\ntenon_status @_open(tenon_model **opened, tenon_error **error) {\n"
                  "    return tenon_linked_open(&linked, opened, error);\n}\n");
    if (!obstacle_of(interface)) {
        text_put(text, "\n");
        put_run(text, interface);
    }
}
