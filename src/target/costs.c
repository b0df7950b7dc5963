/* The cost coefficients of each family of CPUs. */
#include "target/costs.h"

static const Costs families[] = {
    [FAMILY_OTHER] = {4, 2, 0.05, 0.1, 25, 4, 8, 16},
    [FAMILY_ZEN_3] = {3.5, 1, 0.06, 0.04, 0, 4.88, 5.99, 8.32},
};

const Costs *costs_of_family(CpuFamily family) {
    return &families[family];
}
