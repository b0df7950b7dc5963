/* The portable variant of the vector prelude. */
#include "vector_cases.h"

int main(void) {
    return run_vector_tests();
}
