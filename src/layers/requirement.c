/* A requirement is recognised by the wording of its message, which survives the passes and the IR's text form. */
#include "layers/requirement.h"

#include <string.h>

#define OPENING "the model was exported only for inputs with "
#define CONTRAST ", but "

bool requirement_add(Builder *builder, const Requirement *requirement) {
    return ENSURE(builder, requirement->holds, "shape-mismatch", OPENING "%s" CONTRAST "%s; %s", requirement->condition,
                  requirement->found, requirement->remedy);
}

const char *requirement_condition(Arena *arena, const Node *node) {
    const char *message = node->op == &op_guard ? ((const GuardAttributes *)node->attributes)->message : "";
    if (strncmp(message, OPENING, strlen(OPENING)) != 0)
        return NULL;
    const char *condition = message + strlen(OPENING), *end = strstr(condition, CONTRAST);
    return arena_string(arena, condition, end ? (size_t)(end - condition) : strlen(condition));
}
