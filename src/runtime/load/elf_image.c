/* A 64-bit little-endian ELF library in memory, read with every offset checked. */
#include "runtime/load/elf_image.h"

#include "runtime/load/container.h"

#include <string.h>

Elf64_Phdr elf_image_segment(const ElfImage *image, int index) {
    Elf64_Phdr segment;
    memcpy(&segment, image->data + image->header.e_phoff + (size_t)index * sizeof segment, sizeof segment);
    return segment;
}

Elf64_Shdr elf_image_section(const ElfImage *image, int index) {
    Elf64_Shdr section;
    memcpy(&section, image->data + image->header.e_shoff + (size_t)index * sizeof section, sizeof section);
    return section;
}

static bool is_loaded(const Elf64_Shdr *section) {
    return (section->sh_flags & SHF_ALLOC) && section->sh_type != SHT_NOBITS && section->sh_size;
}

/* Whether the dynamic loader will see at the section's address the bytes that the checksum covers. */
static bool is_mapped_in_place(const ElfImage *image, const Elf64_Shdr *section) {
    for (int i = 0; i < image->header.e_phnum; i++) {
        Elf64_Phdr segment = elf_image_segment(image, i);
        uint64_t offset = section->sh_addr - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && range_is_within((FileRange){offset, section->sh_size}, segment.p_filesz))
            return segment.p_offset + offset == section->sh_offset;
    }
    return false;
}

static ElfImageStatus check_contents(const ElfImage *image) {
    for (int i = 0; i < image->header.e_phnum; i++) {
        Elf64_Phdr segment = elf_image_segment(image, i);
        if (segment.p_type == PT_LOAD && !range_is_within((FileRange){segment.p_offset, segment.p_filesz}, image->size))
            return ELF_IMAGE_TRUNCATED;
    }
    for (int i = 0; i < image->header.e_shnum; i++) {
        Elf64_Shdr section = elf_image_section(image, i);
        if (section.sh_type != SHT_NOBITS &&
            !range_is_within((FileRange){section.sh_offset, section.sh_size}, image->size))
            return ELF_IMAGE_TRUNCATED;
        if (is_loaded(&section) && !is_mapped_in_place(image, &section))
            return ELF_IMAGE_DAMAGED;
    }
    return elf_image_section(image, image->header.e_shstrndx).sh_type == SHT_STRTAB ? ELF_IMAGE_OK : ELF_IMAGE_DAMAGED;
}

ElfImageStatus elf_image_open(ElfImage *image, const void *data, size_t size) {
    *image = (ElfImage){.data = data, .size = size};
    if (size < SELFMAG || memcmp(data, ELFMAG, SELFMAG))
        return ELF_IMAGE_FOREIGN;
    if (size < sizeof image->header)
        return ELF_IMAGE_TRUNCATED;
    memcpy(&image->header, data, sizeof image->header);
    const Elf64_Ehdr *header = &image->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_type != ET_DYN || !header->e_shnum)
        return ELF_IMAGE_FOREIGN;
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_shentsize != sizeof(Elf64_Shdr) ||
        header->e_shstrndx >= header->e_shnum)
        return ELF_IMAGE_DAMAGED;
    if (!range_is_within((FileRange){header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)}, size) ||
        !range_is_within((FileRange){header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)}, size))
        return ELF_IMAGE_TRUNCATED;
    return check_contents(image);
}

bool elf_image_find_section(const ElfImage *image, const char *name, Elf64_Shdr *section) {
    Elf64_Shdr names = elf_image_section(image, image->header.e_shstrndx);
    size_t bytes = strlen(name) + 1;
    for (int i = 0; i < image->header.e_shnum; i++) {
        *section = elf_image_section(image, i);
        if (section->sh_type == SHT_PROGBITS && range_is_within((FileRange){section->sh_name, bytes}, names.sh_size) &&
            !memcmp(image->data + names.sh_offset + section->sh_name, name, bytes))
            return true;
    }
    return false;
}

uint64_t elf_image_checksum(const ElfImage *image, const char *header, size_t header_bytes) {
    uint64_t state = header_checksum(header, header_bytes);
    for (int i = 0; i < image->header.e_phnum; i++) {
        Elf64_Phdr segment = elf_image_segment(image, i);
        const uint64_t fields[] = {segment.p_type, segment.p_flags, segment.p_vaddr, segment.p_filesz, segment.p_memsz};
        state = checksum_add_bytes(state, (const char *)fields, sizeof fields);
    }
    for (int i = 0; i < image->header.e_shnum; i++) {
        Elf64_Shdr section = elf_image_section(image, i);
        if (is_loaded(&section))
            state = checksum_add_bytes(checksum_add(state, section.sh_addr), image->data + section.sh_offset,
                                       section.sh_size);
    }
    return state;
}
