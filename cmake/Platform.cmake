# Chooses the operating system's folder in src/platform, and sorts the platform's sources by who needs them.
set(platform_folder ${PROJECT_SOURCE_DIR}/src/platform)
set(system_folder ${platform_folder}/linux)

file(GLOB platform_compiler_sources CONFIGURE_DEPENDS ${platform_folder}/*.c ${system_folder}/*.c)

# What it takes to run a model. `--emit c` copies these, with the headers that the emitted runtime includes.
set(platform_emitted_sources arm_features.c clock.c cores.c entropy.c memory.c text_locale.c thread.c)
list(TRANSFORM platform_emitted_sources PREPEND ${system_folder}/)
list(APPEND platform_emitted_sources ${platform_folder}/cpu.c)
set(platform_emitted_headers clock.h cpu.h entropy.h file.h library.h memory.h text_locale.h thread.h)
list(TRANSFORM platform_emitted_headers PREPEND ${platform_folder}/)

# libtenon_runtime also loads and saves artifacts. The rest is only the compiler's.
set(platform_runtime_sources file.c library.c replacement.c)
list(TRANSFORM platform_runtime_sources PREPEND ${system_folder}/)
list(APPEND platform_runtime_sources ${platform_emitted_sources})
list(REMOVE_ITEM platform_compiler_sources ${platform_runtime_sources})
