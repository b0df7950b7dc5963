/* The task functions of a program. */
#include "codegen/tasks.h"

#include <string.h>

int tasks_add(Tasks *tasks, const char *body, KernelNeeds needs) {
    Arena *arena = tasks->numbers.arena;
    const int *known = map_get_string(&tasks->numbers, body);
    if (known)
        return *known;
    map_put_string(&tasks->numbers, body, arena_copy(arena, &tasks->bodies.count, sizeof(int)));
    LIST_PUSH(arena, tasks->bodies, arena_string(arena, body, strlen(body)));
    LIST_PUSH(arena, tasks->needs, needs);
    return tasks->bodies.count - 1;
}
