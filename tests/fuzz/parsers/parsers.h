/* The targets of scripts/fuzz. Each takes any bytes, and returns unless it has found a fault. */
#ifndef TENON_TESTS_PARSERS_H
#define TENON_TESTS_PARSERS_H

#include <stddef.h>
#include <stdint.h>

typedef void Fuzz(const uint8_t *data, size_t size);

Fuzz fuzz_model, fuzz_mxnet, fuzz_pt2;
Fuzz fuzz_tensor, fuzz_artifact, fuzz_tuning, fuzz_declaration, fuzz_pattern, fuzz_target;
Fuzz fuzz_array, fuzz_image, fuzz_labels, fuzz_arguments;

/* A path at which the bytes can be read, until the next call. */
const char *as_file(const uint8_t *data, size_t size);

/* These change the bytes in place, in a way that keeps their form, and return the new size. */
typedef size_t Mutate(uint8_t *data, size_t size, size_t room, unsigned seed);
Mutate mutate_protobuf, mutate_text;

/* What libFuzzer calls, and its own mutation. */
int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
Mutate LLVMFuzzerCustomMutator;
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

#endif
