/* The coefficients of the CPU's cost model, in cycles of a core that does two vector FMAs in each. `scripts/bench
 * costs` fits them for the CPU at hand. */
#ifndef TENON_TARGET_COSTS_H
#define TENON_TARGET_COSTS_H

typedef struct Costs {
    /* A step of a tile takes at least `latency`, and `vector` for each vector that it reads from a panel in L2. On top
     * of its FMAs, it takes `per_row` and `per_vector` for loads that do not overlap them. */
    double latency, vector, per_row, per_vector;
    double tile;      /* to start and finish a tile, besides storing its sums */
    double transform; /* for each point of a vector, in either of Winograd's transforms */
    /* The bytes that one core streams in a cycle, from memory and from the shared cache. */
    double memory, cache;
} Costs;

/* CPUs that behave alike. The first stands for all those that have not been measured. */
typedef enum { FAMILY_OTHER, FAMILY_ZEN_3 } CpuFamily;

const Costs *costs_of_family(CpuFamily family);

#endif
