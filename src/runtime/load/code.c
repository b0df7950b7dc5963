/* Handing an artifact's code to the dynamic loader. */
#include "runtime/load/code.h"

typedef struct Code {
    const ElfImage *image;
    uint64_t weights_offset;
} Code;

static int copy_range(FileHandle file, const ElfImage *image, uint64_t offset, uint64_t bytes) {
    return file_write_at(file, image->data + offset, bytes, (int64_t)offset);
}

/* Leaves a hole for the weights. Symbols are copied too, for debuggers and profilers. */
static int copy_code(FileHandle file, const void *user) {
    const Code *code = user;
    const ElfImage *image = code->image;
    const Elf64_Ehdr *header = &image->header;
    int problem = file_resize(file, (int64_t)image->size);
    if (!problem)
        problem = copy_range(file, image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    for (int i = 0; i < header->e_phnum && !problem; i++) {
        Elf64_Phdr segment = elf_image_segment(image, i);
        if (segment.p_type == PT_LOAD)
            problem = copy_range(file, image, segment.p_offset, segment.p_filesz);
    }
    for (int i = 0; i < header->e_shnum && !problem; i++) {
        Elf64_Shdr section = elf_image_section(image, i);
        if (!(section.sh_flags & SHF_ALLOC) && section.sh_type != SHT_NOBITS &&
            section.sh_offset != code->weights_offset)
            problem = copy_range(file, image, section.sh_offset, section.sh_size);
    }
    return problem;
}

const char *code_load_elf(Library *library, const ElfImage *image, uint64_t weights_offset) {
    return library_load_copy(library, copy_code, &(Code){image, weights_offset});
}

static int copy_whole(FileHandle file, const void *image) {
    return copy_range(file, image, 0, ((const ElfImage *)image)->size);
}

const char *code_load_whole(Library *library, const char *bytes, size_t size) {
    return library_load_copy(library, copy_whole, &(ElfImage){.data = bytes, .size = size});
}
