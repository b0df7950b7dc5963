/* The value of an input or an output, of any kind. */
#ifndef TENON_CLI_MODEL_DATUM_H
#define TENON_CLI_MODEL_DATUM_H

#include "cli/formats/arrays.h"
#include "cli/model/ports.h"

/* A zeroed one has not been given. */
typedef struct Datum {
    const tenon_tensor **at;
    int64_t count;    /* 1 for a tensor; or TENON_ABSENT */
    const char *name; /* that its file gave it, or empty */
} Datum;

Datum datum_create(Job *job, int64_t count);
Datum datum_of_tensor(Job *job, const tenon_tensor *tensor);
/* Its first tensor, or NULL. */
const tenon_tensor *datum_first(Datum datum);
/* "absent", or "3 tensors". */
const char *datum_count_text(Job *job, Datum datum);

/* A sequence or an optional is a .pb of its own kind, or else a file of arrays, which are its tensors in order. */
tenon_status decode_datum(Job *job, const Contents *file, const tenon_port *port, Datum *datum);
/* An array for each tensor of each port. Those of a sequence NAME are called NAME.0, NAME.1 and so on. */
NamedArrays name_arrays(Job *job, const tenon_port *const *ports, const Datum *data, int count);

#endif
