# Chooses the operating system's folders in src/platform, and sorts the platform's sources by who needs them.
set(platform_folder ${PROJECT_SOURCE_DIR}/src/platform)
if(WIN32)
  set(system_folders windows)
  add_compile_options("SHELL:-include platform/windows/libc.h")
elseif(APPLE)
  set(system_folders posix macos)
else()
  set(system_folders posix linux)
  set(makes_elf ON)
endif()
list(TRANSFORM system_folders REPLACE ".+" "${platform_folder}/\\0/*.c")
file(GLOB platform_sources CONFIGURE_DEPENDS ${platform_folder}/*.c ${system_folders})

# What it takes to run a model. `--emit c` copies these, for every system.
set(platform_emitted "arm_features|clock|cores|cpu|entropy|host|libc|memory|text_locale|thread|waiting")
# libtenon_runtime also loads and saves artifacts. The rest is only the compiler's.
set(platform_runtime "/(${platform_emitted}|file|files|library|replacement|win32)\\.c$")
set(platform_runtime_sources ${platform_sources})
set(platform_compiler_sources ${platform_sources})
list(FILTER platform_runtime_sources INCLUDE REGEX ${platform_runtime})
list(FILTER platform_compiler_sources EXCLUDE REGEX ${platform_runtime})
