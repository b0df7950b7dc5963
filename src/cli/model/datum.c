/* The value of an input or an output, of any kind. */
#include "cli/model/datum.h"

#include <inttypes.h>

Datum datum_create(Job *job, int64_t count) {
    return (Datum){JOB_ARRAY(job, const tenon_tensor *, count > 0 ? count : 1), count, ""};
}

Datum datum_of_tensor(Job *job, const tenon_tensor *tensor) {
    Datum datum = datum_create(job, 1);
    datum.at[0] = tensor;
    datum.name = tenon_tensor_name(tensor);
    return datum;
}

const tenon_tensor *datum_first(Datum datum) {
    return datum.count > 0 ? datum.at[0] : NULL;
}

const char *datum_count_text(Job *job, Datum datum) {
    return datum.count == TENON_ABSENT
               ? "absent"
               : job_format(job, "%" PRId64 " tensor%s", datum.count, datum.count == 1 ? "" : "s");
}

static void release_sequence(void *sequence) {
    tenon_sequence_free(sequence);
}

static tenon_status decode_container(Job *job, const Contents *file, tenon_kind kind, Datum *datum) {
    tenon_sequence *sequence;
    if (tenon_sequence_from_onnx(file->data, file->size, kind, &sequence, &job->error) != TENON_OK)
        return job_blame(job, "'%s'", file->path);
    job_defer(job, release_sequence, sequence);
    *datum = datum_create(job, tenon_sequence_count(sequence));
    datum->name = tenon_sequence_name(sequence);
    for (int64_t i = 0; i < datum->count; i++)
        datum->at[i] = tenon_sequence_tensor(sequence, i);
    return TENON_OK;
}

tenon_status decode_datum(Job *job, const Contents *file, const tenon_port *port, Datum *datum) {
    if (port_is_sequence(port) && is_npz(file)) {
        NamedArrays members;
        TRY(decode_npz(job, file, &members));
        *datum = datum_create(job, members.count);
        for (int i = 0; i < members.count; i++)
            datum->at[i] = members.at[i].tensor;
        return TENON_OK;
    }
    if (!port_is_tensor(port) && !is_npy(file) && !is_npz(file))
        return decode_container(job, file, tenon_port_kind(port), datum);
    const tenon_tensor *tensor;
    TRY(decode_array(job, file, tenon_port_name(port), &tensor));
    *datum = datum_of_tensor(job, tensor);
    return TENON_OK;
}

NamedArrays name_arrays(Job *job, const tenon_port *const *ports, const Datum *data, int count) {
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += data[i].count > 0 ? data[i].count : 0;
    NamedArrays arrays = {JOB_ARRAY(job, NamedArray, total), 0};
    for (int i = 0; i < count; i++) {
        const char *name = tenon_port_name(ports[i]);
        for (int64_t j = 0; j < data[i].count; j++)
            arrays.at[arrays.count++] = (NamedArray){
                port_is_sequence(ports[i]) ? job_format(job, "%s.%" PRId64, name, j) : name, data[i].at[j]};
    }
    return arrays;
}
