/* Sorts nodes topologically. ONNX requires that order, but graph editors often break it. Nodes that are already in
 * order keep their places. */
#include "import/onnx/model.h"

typedef enum { UNVISITED, OPEN, PLACED } Mark;

typedef struct Visit {
    OnnxNode node;
    OnnxNames reads; /* its inputs, and what its graphs capture */
    int next;        /* of those */
    Mark mark;
    struct Visit *reader; /* the node that waits for this one */
} Visit;

typedef struct Sorter {
    Context *context;
    OnnxGraph *graph;
    Map producers; /* name -> Visit */
    Map others;    /* the names of inputs, initializers and captures */
    int placed;
} Sorter;

static Status prepare(Sorter *sorter, Visit *visit) {
    Arena *arena = sorter->context->arena;
    const OnnxNode *node = &visit->node;
    visit->reads = node->inputs;
    visit->reads.capacity = visit->reads.count; /* so that it is copied before it grows */
    for (int i = 0; i < node->attributes.count; i++) {
        OnnxGraph *inner = node->attributes.at[i].graph;
        if (!inner)
            continue;
        TRY(onnx_sort(sorter->context, inner));
        for (int j = 0; j < inner->captures.count; j++)
            LIST_PUSH(arena, visit->reads, inner->captures.at[j]);
    }
    for (int i = 0; i < node->outputs.count; i++) {
        const char *name = node->outputs.at[i];
        if (!name[0])
            continue;
        if (map_get_string(&sorter->producers, name) || map_get_string(&sorter->others, name))
            return diagnose(&sorter->context->diagnostic, "invalid-model",
                            "%s '%s' defines '%s', which is defined already", node->op, onnx_node_label(node), name);
        map_put_string(&sorter->producers, name, visit);
    }
    return STATUS_OK;
}

/* The node that defines `name`, or NULL. A name that nothing here defines is a capture. */
static Visit *resolve(Sorter *sorter, const char *name) {
    Visit *producer = map_get_string(&sorter->producers, name);
    if (!producer && name[0] && !map_get_string(&sorter->others, name)) {
        map_put_string(&sorter->others, name, name);
        LIST_PUSH(sorter->context->arena, sorter->graph->captures, name);
    }
    return producer;
}

static Status place(Sorter *sorter, Visit *visit) {
    while (visit) {
        visit->mark = OPEN;
        if (visit->next == visit->reads.count) {
            visit->mark = PLACED;
            sorter->graph->nodes.at[sorter->placed++] = visit->node;
            visit = visit->reader;
            continue;
        }
        const char *name = visit->reads.at[visit->next++];
        Visit *producer = resolve(sorter, name);
        if (producer && producer->mark == OPEN)
            return diagnose(&sorter->context->diagnostic, "invalid-model",
                            "the graph has a cycle: %s '%s' reads '%s', which depends on it", visit->node.op,
                            onnx_node_label(&visit->node), name);
        if (producer && producer->mark == UNVISITED) {
            producer->reader = visit;
            visit = producer;
        }
    }
    return STATUS_OK;
}

Status onnx_sort(Context *context, OnnxGraph *graph) {
    Sorter sorter = {context, graph, .producers.arena = context->arena, .others.arena = context->arena};
    for (int i = 0; i < graph->inputs.count; i++)
        map_put_string(&sorter.others, graph->inputs.at[i].name, graph);
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_string(&sorter.others, graph->initializers.at[i]->name, graph);
    Visit *visits = ARENA_ARRAY(context->arena, Visit, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        visits[i].node = graph->nodes.at[i];
        TRY(prepare(&sorter, &visits[i]));
    }
    for (int i = 0; i < graph->nodes.count; i++)
        if (visits[i].mark == UNVISITED)
            TRY(place(&sorter, &visits[i]));
    for (int i = 0; i < graph->outputs.count; i++)
        resolve(&sorter, graph->outputs.at[i]);
    return STATUS_OK;
}
