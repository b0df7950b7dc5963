/* Gathers generated functions into C files that compile in parallel. */
#include "codegen/units.h"

#include "base/integer.h"
#include "codegen/carried_units.h"
#include "codegen/embedded.h"
#include "codegen/gpu_units.h"

#include <string.h>

/* The split must not depend on the machine, since the same input has to give the same bytes. */
enum { UNIT_BYTES = 96 << 10, MIN_UNIT_BYTES = 8 << 10, MAX_UNITS = 32 };

/* Embedded by the build. */
extern const char kernel_prelude_start[], avx512_prelude[], avx2_prelude[], neon_prelude[], kernel_prelude_end[];
extern const char scalar_prelude[], cortex_m_prelude[], wasm_prelude[], host_prelude[], device_interface[];

static int count_units(const Tasks *tasks) {
    int64_t bytes = 0;
    for (int i = 0; i < tasks->bodies.count; i++)
        bytes += (int64_t)strlen(tasks->bodies.at[i]);
    int64_t count = bytes < INT64_C(2) * MIN_UNIT_BYTES ? 1 : int_round_up(int_ceil_div(bytes, UNIT_BYTES), 2);
    return (int)int_min(int_min(count, MAX_UNITS), tasks->bodies.count);
}

/* Tells the prelude which instruction multiplies bytes. */
static const char *dot_definition(const Target *target) {
    return target->dot_features & CPU_ARM_I8MM      ? "#define TN_I8MM\n"
           : target->dot_features & CPU_ARM_DOTPROD ? "#define TN_DOTPROD\n"
           : target->has_vnni                       ? "#define TN_VNNI\n"
                                                    : "";
}

/* The portable primitives always follow, in case the C compiler lacks these. With four lanes it is NEON's even for the
 * portable target, whose emitted C may be built for AArch64. */
static const char *instruction_set_prelude(const Target *target) {
    if (target->architecture == ARCHITECTURE_WASM32)
        return wasm_prelude;
    return target->lanes == 16 ? avx512_prelude : target->lanes == 8 ? avx2_prelude : neon_prelude;
}

static void put_prelude(Text *text, const Target *target) {
    embedded_put(text, scalar_prelude);
    if (target->lanes == 1) {
        embedded_put(text, cortex_m_prelude);
        return;
    }
    text_format(text, "#define TN_LANES %d\n%s", target->lanes, dot_definition(target));
    embedded_put(text, kernel_prelude_start);
    embedded_put(text, instruction_set_prelude(target));
    embedded_put(text, kernel_prelude_end);
}

static void add_kernel_units(Program *program, const Tasks *tasks) {
    Arena *arena = tasks->numbers.arena;
    int count = count_units(tasks);
    Text *texts = ARENA_ARRAY(arena, Text, count);
    for (int unit = 0; unit < count; unit++) {
        texts[unit].arena = arena;
        put_prelude(&texts[unit], program->target);
    }
    for (int i = 0; i < tasks->bodies.count; i++) {
        Text *shortest = texts;
        for (int unit = 1; unit < count; unit++)
            shortest = texts[unit].length < shortest->length ? &texts[unit] : shortest;
        text_format(shortest, "\nTN_TASK(task_%d)%s", i, tasks->bodies.at[i]);
    }
    for (int unit = 0; unit < count; unit++)
        LIST_PUSH(arena, program->units, (SourceUnit){.text = text_string(&texts[unit])});
}

void units_create(Program *program, const Tasks *tasks, const char *host) {
    program->task_count = tasks->bodies.count;
    bool is_gpu = program->target->gpu;
    (is_gpu ? gpu_units_create : add_kernel_units)(program, tasks);
    Text text = {.arena = tasks->numbers.arena};
    embedded_put(&text, host_prelude);
    embedded_put(&text, is_gpu ? device_interface : "\n");
    for (int i = 0; !is_gpu && i < tasks->bodies.count; i++)
        text_format(&text, "TN_TASK(task_%d);\n", i);
    carried_units_create(program, &text);
    text_put(&text, host);
    LIST_PUSH(text.arena, program->units, (SourceUnit){.text = text_string(&text), .is_host = true});
}
