/* Signatures of models that have not been compiled. Their ports are the runtime's. */
#ifndef TENON_DRIVER_SIGNATURE_H
#define TENON_DRIVER_SIGNATURE_H

#include "ir/graph.h"
#include "runtime/model.h"
#include "tenon/compiler.h"

/* A zeroed one is empty. */
struct tenon_signature {
    Arena arena;
    LIST(tenon_port) inputs, outputs;
    LIST(const char *) requirements;
};

/* Here a tensor too may have ANY_RANK. */
void signature_add_input(tenon_signature *signature, const char *name, const Value *type);
void signature_add_inputs(tenon_signature *signature, const Graph *graph);
void signature_add_outputs(tenon_signature *signature, const Graph *graph);
void signature_add_requirements(tenon_signature *signature, const Graph *graph);

#endif
