/* Counts the operators that a model uses and Tenon lacks, so that one error can name them all. */
#ifndef TENON_IMPORT_MISSING_H
#define TENON_IMPORT_MISSING_H

#include "ir/builder.h"

typedef struct MissingOperator {
    const char *name;
    const void *first_node; /* of the importer's own type */
    int node_count;
} MissingOperator;

/* Start one as `MissingOperators missing = {.by_name.arena = arena}`. */
typedef struct MissingOperators {
    LIST(MissingOperator *) list; /* in order of first use */
    Map by_name;
} MissingOperators;

void missing_add(MissingOperators *missing, const char *name, const void *node);
/* Fails with the list of them, at the builder's location. */
Status missing_report(Builder *builder, const MissingOperators *missing, const char *help);

#endif
