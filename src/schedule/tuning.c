/* Imposes measured choices on kernels, and picks the choices that are worth measuring. */
#include "schedule/tuning.h"

#include "schedule/fingerprint.h"

#include <string.h>

/* Saved tuning records spell weight-only quantization "narrow". */
static const char *const method_names[] = {
    [METHOD_DIRECT] = "direct",         [METHOD_BFLOAT16] = "bfloat16", [METHOD_WINOGRAD_2] = "winograd-2",
    [METHOD_WINOGRAD_4] = "winograd-4", [METHOD_INT8] = "int8",         [METHOD_WEIGHT_ONLY] = "narrow",
    [METHOD_THREADS] = "threads",       [METHOD_BLOCKS] = "blocks",     [METHOD_BLOCKS_2] = "blocks-2",
    [METHOD_BLOCKS_4] = "blocks-4",     [METHOD_BLOCKS_8] = "blocks-8", [METHOD_BLOCKS_16] = "blocks-16",
};
_Static_assert(COUNT_OF(method_names) == METHOD_COUNT, "tuning records need a name for each method");

/* A tile of an untried width goes before better ones of a tried width if its estimate is within this ratio of the
 * best. */
static const double promising_ratio = 1.25;

const char *method_name(Method method) {
    return method_names[method];
}

bool method_from_name(const char *name, Method *method) {
    for (*method = 0; *method < METHOD_COUNT; ++*method)
        if (!strcmp(name, method_names[*method]))
            return true;
    return false;
}

Tuning *tuning_create(Arena *arena) {
    Tuning *tuning = ARENA_NEW(arena, Tuning);
    tuning->imposed.arena = tuning->surveyed.arena = arena;
    return tuning;
}

void tuning_impose(Tuning *tuning, uint64_t key, const Choice *choice) {
    map_put(&tuning->imposed, &key, sizeof key, arena_copy(tuning->imposed.arena, choice, sizeof *choice));
}

const Choice *tuning_choose(Kernel *kernel, const Choices *choices) {
    Tuning *tuning = kernel->tuning;
    if (!tuning)
        return &choices->at[0];
    uint64_t key = kernel->key = kernel_fingerprint(kernel);
    if (!map_get(&tuning->surveyed, &key, sizeof key)) {
        map_put(&tuning->surveyed, &key, sizeof key, kernel);
        LIST_PUSH(tuning->surveyed.arena, tuning->sites, (Site){key, kernel->location->layer, *choices});
    }
    const Choice *imposed = map_get(&tuning->imposed, &key, sizeof key);
    const Choice *found = imposed ? choices_find(choices, imposed) : NULL;
    return found ? found : &choices->at[0];
}

typedef enum { ALIKE_IN_METHOD, ALIKE_IN_WIDTH, ALIKE_IN_ALL } Likeness;

static bool are_alike(const Choice *a, const Choice *b, Likeness likeness) {
    return a->method == b->method && (likeness < ALIKE_IN_WIDTH || a->tile.vectors == b->tile.vectors) &&
           (likeness < ALIKE_IN_ALL || a->tile.rows == b->tile.rows);
}

static const Choice *find_alike(const Choices *choices, const Choice *wanted, Likeness likeness) {
    for (int i = 0; i < choices->count; i++)
        if (are_alike(&choices->at[i], wanted, likeness))
            return &choices->at[i];
    return NULL;
}

const Choice *choices_find(const Choices *choices, const Choice *wanted) {
    return find_alike(choices, wanted, ALIKE_IN_ALL);
}

/* The cost model errs most between methods and least between neighbouring tiles, so the most different come first. */
Choices choices_candidates(Arena *arena, const Choices *choices, int count) {
    Choices candidates = {0};
    const Choice *first = &choices->at[0];
    for (Likeness likeness = ALIKE_IN_METHOD; likeness <= ALIKE_IN_ALL; likeness++) {
        for (const Choice *next = first + 1; next < first + choices->count && candidates.count < count; next++) {
            if (likeness == ALIKE_IN_WIDTH && next->cycles > promising_ratio * first->cycles)
                break;
            if (!are_alike(first, next, likeness) && !find_alike(&candidates, next, likeness))
                LIST_PUSH(arena, candidates, *next);
        }
    }
    return candidates;
}
