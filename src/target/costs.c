/* The cost coefficients of each family of CPUs. */
#include "target/costs.h"

static const Costs families[] = {
    [FAMILY_OTHER] = {4, 2, 0.05, 0.1, 25, 4, 8, 16},
    [FAMILY_ZEN_3] = {4, 0.75, 0.04, 0.04, 0, 5.18, 6.32, 9.55},
};

const Costs *costs_of_family(CpuFamily family) {
    return &families[family];
}
