/* The parts of the ELF-64 specification that artifacts use, under its own names. Only Linux has a header for them. */
#ifndef TENON_RUNTIME_LOAD_ELF_FORMAT_H
#define TENON_RUNTIME_LOAD_ELF_FORMAT_H

#include <stdint.h>

#define ELFMAG "\177ELF"

enum { SELFMAG = 4, EI_CLASS = 4, EI_DATA = 5, ELFCLASS64 = 2, ELFDATA2LSB = 1, ET_DYN = 3, PT_LOAD = 1 };
enum { SHT_PROGBITS = 1, SHT_STRTAB = 3, SHT_NOBITS = 8, SHF_ALLOC = 2, SHN_LORESERVE = 0xff00 };

typedef struct Elf64_Ehdr {
    unsigned char e_ident[16];
    uint16_t e_type, e_machine;
    uint32_t e_version;
    uint64_t e_entry, e_phoff, e_shoff;
    uint32_t e_flags;
    uint16_t e_ehsize, e_phentsize, e_phnum, e_shentsize, e_shnum, e_shstrndx;
} Elf64_Ehdr;

typedef struct Elf64_Phdr {
    uint32_t p_type, p_flags;
    uint64_t p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align;
} Elf64_Phdr;

typedef struct Elf64_Shdr {
    uint32_t sh_name, sh_type;
    uint64_t sh_flags, sh_addr, sh_offset, sh_size;
    uint32_t sh_link, sh_info;
    uint64_t sh_addralign, sh_entsize;
} Elf64_Shdr;

#endif
