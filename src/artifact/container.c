/* Lays out an artifact as runtime/load/container.h describes. */
#include "runtime/load/container.h"

#include "artifact/front.h"
#include "base/integer.h"
#include "runtime/header.h"

static uint32_t word_at(Span library, size_t offset) {
    uint32_t word = 0;
    if (range_is_within((FileRange){offset, sizeof word}, library.size))
        memcpy(&word, library.data + offset, sizeof word);
    return word;
}

/* The Architecture of a library for `system`, or 0 if it is not one. */
static int machine_of(Span library, System system) {
    enum {
        PE_OFFSET_AT = 0x3c,
        PE_X86_64 = 0x8664,
        PE_AARCH64 = 0xaa64,
        MACH_X86_64 = 0x1000007,
        MACH_AARCH64 = 0x100000c
    };
    bool is_pe = system == SYSTEM_WINDOWS && HAS_MAGIC(library.data, library.size, "MZ");
    bool is_mach = system == SYSTEM_MACOS && HAS_MAGIC(library.data, library.size, "\xcf\xfa\xed\xfe");
    if (system == SYSTEM_ANDROID && HAS_MAGIC(library.data, library.size, ELFMAG))
        return (uint16_t)word_at(library, offsetof(Elf64_Ehdr, e_machine));
    uint32_t code = is_pe     ? (uint16_t)word_at(library, (size_t)word_at(library, PE_OFFSET_AT) + 4)
                    : is_mach ? word_at(library, 4)
                              : 0;
    return code == PE_X86_64 || code == MACH_X86_64     ? ARCHITECTURE_X86_64
           : code == PE_AARCH64 || code == MACH_AARCH64 ? ARCHITECTURE_AARCH64
                                                        : 0;
}

bool container_make_front(Arena *arena, const FrontParts *parts, Front *front) {
    Container container = {.version = CONTAINER_VERSION,
                           .system = (uint16_t)parts->target->system,
                           .machine = (uint16_t)machine_of(parts->library, parts->target->system),
                           .header = {sizeof container, parts->header->length},
                           .library = {sizeof container + parts->header->length, parts->library.size}};
    memcpy(container.magic, CONTAINER_MAGIC, sizeof container.magic);
    int64_t offset = int_round_up((int64_t)(container.library.offset + container.library.bytes), WEIGHTS_ALIGNMENT);
    container.weights = (FileRange){(uint64_t)offset, (uint64_t)parts->weight_bytes};
    Text file = {.arena = arena};
    text_append(&file, (const char *)&container, sizeof container);
    text_append(&file, parts->header->data, parts->header->length);
    text_append(&file, (const char *)parts->library.data, parts->library.size);
    uint64_t checksum = container_checksum(&container, file.data);
    memcpy(file.data + container.header.offset + offsetof(HeaderStart, checksum), &checksum, sizeof checksum);
    *front = (Front){file, offset, container.machine};
    return container.machine;
}
