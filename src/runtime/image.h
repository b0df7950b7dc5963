/* A 64-bit little-endian ELF library in memory, read with every offset checked. */
#ifndef TENON_RUNTIME_IMAGE_H
#define TENON_RUNTIME_IMAGE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct Image {
    const char *data;
    size_t size;
    Elf64_Ehdr header;
} Image;

typedef enum { IMAGE_OK, IMAGE_FOREIGN, IMAGE_TRUNCATED, IMAGE_DAMAGED } ImageStatus;

/* After IMAGE_OK, every segment and section lies within the data, and loaded sections lie where segments put them. */
ImageStatus image_open(Image *image, const void *data, size_t size);
Elf64_Phdr image_segment(const Image *image, int index);
Elf64_Shdr image_section(const Image *image, int index);
/* Finds a section that has contents in the file. */
bool image_find_section(const Image *image, const char *name, Elf64_Shdr *section);
/* A hash of the artifact's `header` after its HeaderStart, and of all that the dynamic loader uses of the image. It
 * leaves out what `strip` changes: file offsets, padding and sections that are not loaded. */
uint64_t image_checksum(const Image *image, const char *header, size_t header_bytes);
/* A hash of an extent of the weights, which keeps up with memory. */
uint64_t weights_checksum(const char *bytes, size_t size);

#endif
