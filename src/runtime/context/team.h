/* A team: a fixed number of threads that run one parallel loop at a time. The caller is its thread 0. */
#ifndef TENON_RUNTIME_CONTEXT_TEAM_H
#define TENON_RUNTIME_CONTEXT_TEAM_H

#include "runtime/abi.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct Team Team;

/* Thread i is given `scratch + i * scratch_stride`. */
typedef struct Job {
    AbiTask task;
    AbiLaunch *launch;
    char *scratch;
    size_t scratch_stride;
} Job;

/* NULL if memory has run out. If some threads cannot be started, the others do their work. */
Team *team_create(int size);
/* Stops the threads and waits for them. */
void team_destroy(Team *team);
/* Frees a team in the child of a fork, where its threads do not exist. */
void team_forget(Team *team);
/* While a team is engaged, its threads stay awake through longer gaps between launches. */
void team_set_engaged(Team *team, bool engaged);
/* Runs tasks 0 to count - 1 and waits for them. Only one thread may call it at a time. */
void team_launch(Team *team, const Job *job, int64_t count);

#endif
