/* Code generation from end to end. */
#include "codegen/generate.h"

#include "codegen/host/entry.h"
#include "codegen/plan/packing.h"
#include "codegen/plan/planner.h"
#include "codegen/units.h"

Status program_generate(Context *context, Graph *graph, const Target *target, int level, Tuning *tuning,
                        Program *program) {
    *program = (Program){.graph = graph, .target = target, .tuning = tuning, .better = program->better};
    graph_count_uses(graph);
    Tasks *tasks = ARENA_NEW(context->arena, Tasks);
    tasks->numbers.arena = context->arena;
    program->plan = plan_create(context, graph, level, program, tasks);
    if (program->unbound) {
        (void)diagnose(&context->diagnostic, "internal", "the kernel of '%s' reads a loop's variable outside the loop",
                       program->unbound->location->layer);
        return diagnose_internal(&context->diagnostic, "scheduling");
    }
    const char *host = host_generate(program->plan);
    units_create(program, tasks, arena_format(context->arena, "%s%s", host, packing_table(context->arena, program)));
    return STATUS_OK;
}
