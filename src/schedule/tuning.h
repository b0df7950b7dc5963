/* Tuning: measured choices that override the cost model, and a list of the kernels that have a choice to make. */
#ifndef TENON_SCHEDULE_TUNING_H
#define TENON_SCHEDULE_TUNING_H

#include "schedule/kernel.h"

/* All the kernels of a program that have one fingerprint. */
typedef struct Site {
    uint64_t key;
    const char *layer; /* of the first */
    Choices choices;
} Site;

/* It lasts for one compilation. */
struct Tuning {
    Map imposed, surveyed; /* by key */
    LIST(Site) sites;
};

Tuning *tuning_create(Arena *arena);
void tuning_impose(Tuning *tuning, uint64_t key, const Choice *choice);
/* The choice that is imposed on the kernel if it is among `choices`, or else the first of them. */
const Choice *tuning_choose(Kernel *kernel, const Choices *choices);

/* The one with the method and tile of `wanted`, or NULL. */
const Choice *choices_find(const Choices *choices, const Choice *wanted);
/* At most `count` that are worth measuring against the first, in the order in which to try them. */
Choices choices_candidates(Arena *arena, const Choices *choices, int count);

/* Names are stored in records, so they never change. */
const char *method_name(Method method);
bool method_from_name(const char *name, Method *method);

#endif
