/* Stops a C compiler that is too old, with a plain message. This text opens generated code, and CMake compiles it. */
#ifndef TENON_CODEGEN_PRELUDE_COMPILERS_H
#define TENON_CODEGEN_PRELUDE_COMPILERS_H

/* gcc has had __builtin_convertvector since version 9, and clang's assembler has known AVX-VNNI since 12. */
#if defined(__clang__) ? __clang_major__ < 12 : __GNUC__ < 9
#error "this C compiler is too old: Tenon needs gcc 9, clang 12 or later"
#endif

/* On Windows, gcc does not align the stack for the vectors that it spills there. */
#if defined(_WIN32) && !defined(__clang__)
#error "on Windows, Tenon needs clang or zig"
#endif

#endif
