/* A 64-bit little-endian ELF library in memory, read with every offset checked. */
#ifndef TENON_RUNTIME_LOAD_ELF_IMAGE_H
#define TENON_RUNTIME_LOAD_ELF_IMAGE_H

#include "runtime/load/elf_format.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct ElfImage {
    const char *data;
    size_t size;
    Elf64_Ehdr header;
} ElfImage;

typedef enum { ELF_IMAGE_OK, ELF_IMAGE_FOREIGN, ELF_IMAGE_TRUNCATED, ELF_IMAGE_DAMAGED } ElfImageStatus;

/* After ELF_IMAGE_OK, every segment and section lies within the data, and loaded sections lie where segments put them.
 */
ElfImageStatus elf_image_open(ElfImage *image, const void *data, size_t size);
Elf64_Phdr elf_image_segment(const ElfImage *image, int index);
Elf64_Shdr elf_image_section(const ElfImage *image, int index);
/* Finds a section that has contents in the file. */
bool elf_image_find_section(const ElfImage *image, const char *name, Elf64_Shdr *section);
/* A hash of the artifact's `header` after its HeaderStart, and of all that the dynamic loader uses of the image. It
 * leaves out what `strip` changes: file offsets, padding and sections that are not loaded. */
uint64_t elf_image_checksum(const ElfImage *image, const char *header, size_t header_bytes);

#endif
