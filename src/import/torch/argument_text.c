/* Formats a node's arguments for the outline, much as Python would print them. */
#include "import/torch/argument_text.h"

#include "import/torch/program.h"

#include <inttypes.h>

static const char *value_text(Arena *arena, json_t *json);

static const char *item_text(Arena *arena, const void *list, int index) {
    return value_text(arena, json_array_get(list, (size_t)index));
}

/* The name of a value of one of the schema's enums, or NULL. */
static const char *enum_name(Tagged tagged) {
    static const char *const formats[] = {NULL, "contiguous_format", "channels_last", "channels_last_3d",
                                          "preserve_format"};
    enum { STRIDED = 7 };
    int64_t code = json_integer_value(tagged.body);
    if (!strcmp(tagged.tag, "as_scalar_type"))
        return program_type_name(code);
    if (!strcmp(tagged.tag, "as_memory_format"))
        return code > 0 && code < COUNT_OF(formats) ? formats[code] : NULL;
    return !strcmp(tagged.tag, "as_layout") && code == STRIDED ? "strided" : NULL;
}

static const char *union_text(Arena *arena, Tagged tagged) {
    const char *name = enum_name(tagged), *string = json_string_value(tagged.body);
    if (name)
        return name;
    if (!strcmp(tagged.tag, "as_none"))
        return "None";
    if (!strcmp(tagged.tag, "as_graph"))
        return "a graph";
    if (!strcmp(tagged.tag, "as_device"))
        return program_text(tagged.body, "type");
    if (string && !strcmp(tagged.tag, "as_string"))
        return arena_format(arena, "\"%s\"", string);
    return value_text(arena, tagged.body);
}

static const char *value_text(Arena *arena, json_t *json) {
    if (json_is_boolean(json))
        return json_is_true(json) ? "True" : "False";
    if (json_is_integer(json))
        return arena_format(arena, "%" PRId64, json_integer_value(json));
    if (json_is_number(json))
        return outline_float_text(arena, json_number_value(json), DTYPE_F64);
    if (json_is_string(json))
        return json_string_value(json);
    if (json_is_array(json))
        return outline_list_text(arena, json, (int)json_array_size(json), item_text);
    Tagged tagged = program_union(json);
    return tagged.body ? union_text(arena, tagged) : "an object";
}

SourceAttributes torch_list_arguments(Arena *arena, const void *source) {
    const json_t *inputs = json_object_get(source, "inputs");
    SourceAttributes listed = {0};
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        json_t *argument = json_object_get(input, "arg");
        if (!strstr(program_union(argument).tag, "tensor"))
            LIST_PUSH(arena, listed, (SourceAttribute){program_text(input, "name"), value_text(arena, argument)});
    }
    return listed;
}
