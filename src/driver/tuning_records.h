/* Tuning records: the file that says which choice was fastest for each kernel. docs/reference/tuning.md gives its
 * format. */
#ifndef TENON_DRIVER_TUNING_RECORDS_H
#define TENON_DRIVER_TUNING_RECORDS_H

#include "driver/options.h"
#include "schedule/tuning.h"

/* The conditions that times were measured under. Each is a list of words separated by single spaces. */
typedef struct Conditions {
    const char *cpu, *target, *threads;
} Conditions;

typedef struct Record {
    uint64_t key;
    bool is_tuned; /* or else nothing has beaten the cost model's choice, and `choice` means nothing */
    Choice choice;
    double ms, untuned_ms; /* of all the kernels with this key, in one run; 0 if unknown */
    int tried;             /* candidates */
    const char *comment;
} Record;

typedef struct Records {
    const char *path;
    Conditions conditions;
    const char *notes; /* the user's own lines of comment, or NULL */
    LIST(Record *) all;
    Map by_key;
} Records;

/* An empty set for this machine. With 0 threads, it accepts records measured on any number of threads. */
Records *records_create(Arena *arena, const char *path, const Target *target, int level, int threads);
/* Adds those in the file, and warns of damaged ones. If the whole file is unusable, it adds none and says why in
 * `objection`, which is otherwise NULL. */
MUST_CHECK Status records_read(Context *context, const tenon_options *options, Records *records,
                               const char **objection);
/* Replaces the file whole or not at all. */
MUST_CHECK Status records_write(Context *context, const Records *records);

/* A layer's name, which may hold anything, as a record's comment. */
const char *records_comment(Arena *arena, const char *layer);

Record *records_find(const Records *records, uint64_t key);
/* Adds an untuned record if there is none. */
Record *records_entry(Records *records, uint64_t key);

Tuning *records_tuning(Arena *arena, const Records *records);
/* After a compilation, warns of each record whose choice its kernel did not have, and clears it. Returns how many of
 * the kernels have a record. */
int records_review(Arena *arena, const tenon_options *options, const Records *records, const Tuning *tuning);

#endif
