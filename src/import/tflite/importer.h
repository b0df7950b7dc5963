/* What the parts of the TFLite importer share. A subgraph is translated again wherever it is called. */
#ifndef TENON_IMPORT_TFLITE_IMPORTER_H
#define TENON_IMPORT_TFLITE_IMPORTER_H

#include "import/import.h"
#include "import/tflite/model.h"

/* What a run leaves for the next: a variable tensor, or a resource variable. */
typedef struct TfliteVariable {
    const char *name;
    Value *value;     /* now; NULL until it is assigned */
    Value *parameter; /* NULL unless it is a state */
    const void *initial;
    bool is_assigned; /* by the entry */
} TfliteVariable;

typedef struct TfliteWalk {
    Builder builder;
    const ImportOptions *options;
    ImportNeeds *needs;
    TfliteModel model;
    Graph *graph;
    Map resources; /* the TfliteVariable of each name */
    LIST(TfliteVariable *) states;
    int depth;        /* of calls */
    int64_t expanded; /* operators and tensors so far */
    bool is_initializing;
} TfliteWalk;

/* One call of a subgraph. */
typedef struct TfliteScope {
    TfliteWalk *walk;
    const TfliteSubgraph *subgraph;
    Value **values;             /* by tensor, as they are stored */
    TfliteVariable **variables; /* by tensor */
    int next;                   /* of its operators */
} TfliteScope;

/* In walk.c. */

TfliteScope tflite_enter(TfliteWalk *walk, const TfliteSubgraph *subgraph, Value *const *arguments);
/* Translates the operators from `next` on. */
MUST_CHECK Status tflite_walk(TfliteScope *scope);
Value *tflite_value(TfliteScope *scope, TfliteTensor *tensor);
/* The results of a subgraph, of which there are none after a failure. */
ValueList tflite_call(TfliteWalk *walk, const TfliteSubgraph *subgraph, Value *const *arguments, int count);
/* The subgraphs that an operator calls, by rising `index`, and then NULL. */
TfliteSubgraph *tflite_callee(TfliteModel *model, const TfliteOperator *op, int index);

/* In variables.c. */

/* The variable that a VAR_HANDLE names. */
TfliteVariable *tflite_resource(TfliteWalk *walk, const TfliteOperator *handle);
/* Notes which resource variables the entry assigns. The others are constants. */
void tflite_find_assignments(TfliteWalk *walk);
/* Makes a variable a state, which starts as the constant `first`. */
void tflite_keep(TfliteWalk *walk, TfliteVariable *variable, Value *first);
void tflite_assign(TfliteWalk *walk, TfliteVariable *variable, Value *value);
/* Adds the states to the graph, after its outputs. */
void tflite_add_states(TfliteWalk *walk);

#endif
