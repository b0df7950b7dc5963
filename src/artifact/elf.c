/* Adds an artifact's two sections to a linked library. No segment covers them, so nothing that is loaded moves. */
#include "artifact/front.h"

#include "base/integer.h"
#include "runtime/header.h"
#include "runtime/load/elf_image.h"

#include <string.h>

static void align(Text *file) {
    while (file->length % HEADER_ALIGNMENT)
        text_append(file, "", 1);
}

static Elf64_Shdr append_header(Text *file, const ElfImage *image, const Text *header) {
    align(file);
    Elf64_Shdr section = {.sh_type = SHT_PROGBITS,
                          .sh_offset = file->length,
                          .sh_size = header->length,
                          .sh_addralign = HEADER_ALIGNMENT};
    text_append(file, header->data, header->length);
    uint64_t checksum = elf_image_checksum(image, header->data, header->length);
    memcpy(file->data + section.sh_offset + offsetof(HeaderStart, checksum), &checksum, sizeof checksum);
    return section;
}

/* Moves the table of section names to the end of the file, where it can grow. */
static void move_names(Text *file, const ElfImage *image, Elf64_Shdr *names) {
    const char *old = image->data + names->sh_offset;
    names->sh_offset = file->length;
    text_append(file, old, names->sh_size);
}

static void add_name(Text *file, Elf64_Shdr *names, Elf64_Shdr *section, const char *name) {
    section->sh_name = (uint32_t)names->sh_size;
    names->sh_size += strlen(name) + 1;
    text_append(file, name, strlen(name) + 1);
}

bool elf_make_front(Arena *arena, const FrontParts *parts, Front *front) {
    ElfImage image;
    if (elf_image_open(&image, parts->library.data, parts->library.size) != ELF_IMAGE_OK ||
        image.header.e_shnum + 2 >= SHN_LORESERVE)
        return false;
    int count = image.header.e_shnum;
    Elf64_Shdr *sections = ARENA_ARRAY(arena, Elf64_Shdr, count + 2);
    for (int i = 0; i < count; i++)
        sections[i] = elf_image_section(&image, i);
    Elf64_Shdr *names = &sections[image.header.e_shstrndx], *weights = &sections[count + 1];

    Text file = {.arena = arena};
    text_append(&file, image.data, image.size);
    sections[count] = append_header(&file, &image, parts->header);
    *weights = (Elf64_Shdr){
        .sh_type = SHT_PROGBITS, .sh_size = (uint64_t)parts->weight_bytes, .sh_addralign = WEIGHTS_ALIGNMENT};
    move_names(&file, &image, names);
    add_name(&file, names, &sections[count], HEADER_SECTION);
    add_name(&file, names, weights, WEIGHTS_SECTION);
    align(&file);

    image.header.e_shoff = file.length;
    image.header.e_shnum += 2;
    memcpy(file.data, &image.header, sizeof image.header);
    size_t table_bytes = image.header.e_shnum * sizeof *sections;
    weights->sh_offset = (uint64_t)int_round_up((int64_t)(file.length + table_bytes), WEIGHTS_ALIGNMENT);
    text_append(&file, (const char *)sections, table_bytes);
    *front = (Front){file, (int64_t)weights->sh_offset, image.header.e_machine};
    return true;
}
