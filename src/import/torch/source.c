/* Finds the module and the line of the user's code that a node came from. */
#include "import/torch/importer.h"

#include "runtime/error.h"

#include <string.h>

static const char *metadata(const json_t *node, const char *key) {
    return program_text(json_object_get(node, "metadata"), key);
}

/* The stack of modules reads "key,path,class;key,path,class", innermost last. Made-up ones start with "_empty". */
static const char *module_path(Arena *arena, const json_t *node) {
    const char *stack = metadata(node, "nn_module_stack"), *last = strrchr(stack, ';');
    const char *begin = strchr(last ? last : stack, ','), *end = strrchr(stack, ',');
    return begin && end > begin && strncmp(begin + 1, "_empty", strlen("_empty")) != 0
               ? arena_string(arena, begin + 1, (size_t)(end - begin - 1))
               : "";
}

const char *torch_layer_name(Arena *arena, const json_t *node) {
    const char *path = module_path(arena, node), *name = program_text(node, "name");
    if (!*name) {
        Names results = torch_result_names(arena, node);
        name = results.count && results.at[0] ? results.at[0] : program_text(node, "target");
    }
    return *path ? arena_format(arena, "%s/%s", path, name) : name;
}

typedef struct Frame {
    const char *place; /* such as "model.py:12" */
    const char *code;  /* may be empty */
} Frame;

static bool is_inside_pytorch(const char *file) {
    return *file == '<' || !strncmp(file, "torch/", strlen("torch/")) || strstr(file, "-packages/torch/");
}

/* The innermost frame of the user's own, or failing that of any. A frame of a Python traceback is a line
 * `File "PATH", line N, in NAME`, and then perhaps one of code. */
static Frame user_frame(Arena *arena, const json_t *node) {
    static const char opening[] = "File \"", middle[] = "\", line ";
    Frame found = {0};
    bool is_own = false;
    for (const char *at = metadata(node, "stack_trace"); (at = strstr(at, opening));) {
        at += strlen(opening);
        const char *end = at + strcspn(at, "\n"), *line = memmem(at, (size_t)(end - at), middle, strlen(middle));
        const char *file = line ? arena_string(arena, at, (size_t)(line - at)) : NULL;
        if (!file || (is_own && is_inside_pytorch(file)))
            continue;
        is_own = !is_inside_pytorch(file);
        line += strlen(middle);
        found.place = arena_format(arena, "%s:%.*s", file, (int)strspn(line, "0123456789"), line);
        const char *code = end + strspn(end, "\n ");
        found.code = arena_string(arena, code, strncmp(code, opening, strlen(opening)) ? strcspn(code, "\n") : 0);
    }
    return found;
}

/* An artifact gets only the file's base name, so that it does not leak the paths of the machine that exported the
 * model. */
void torch_locate_guards(Builder *builder, const json_t *node, const Node *last) {
    Arena *arena = builder->context->arena;
    for (Node *added = last ? last->next : builder->region->first; added; added = added->next) {
        const char *place = added->op == &op_guard ? user_frame(arena, node).place : NULL;
        if (!place)
            continue;
        GuardAttributes *guard = arena_copy(arena, added->attributes, sizeof *guard);
        const char *slash = strrchr(place, '/');
        guard->message = arena_format(arena, "%s (at %s)", guard->message, slash ? slash + 1 : place);
        added->attributes = guard;
    }
}

void torch_locate_errors(TorchImporter *importer) {
    Context *context = importer->builder.context;
    for (Diagnostic *error = &context->diagnostic; error; error = error->next) {
        Frame frame = user_frame(context->arena, map_get_string(&importer->sources, error->layer));
        if (!frame.place)
            continue;
        ErrorTrace trace = error->trace ? *error->trace : (ErrorTrace){0};
        const char **notes = ARENA_ARRAY(context->arena, const char *, trace.note_count + 1);
        notes[0] = arena_format(context->arena, "at %s%s%s", frame.place, *frame.code ? ": " : "", frame.code);
        for (int i = 0; i < trace.note_count; i++)
            notes[i + 1] = trace.notes[i];
        trace.notes = notes;
        trace.note_count++;
        error->trace = arena_copy(context->arena, &trace, sizeof trace);
    }
}
