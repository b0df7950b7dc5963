/* The operating systems that Tenon compiles for, and the conventions of the one that it runs on. */
#ifndef TENON_PLATFORM_SYSTEM_H
#define TENON_PLATFORM_SYSTEM_H

/* Stored in artifacts, so a number never changes its meaning. */
typedef enum {
    SYSTEM_LINUX = 1,
    SYSTEM_ANDROID = 2,
    SYSTEM_WINDOWS = 3,
    SYSTEM_MACOS = 4,
    SYSTEM_WASM = 5,
    SYSTEM_NONE = 6, /* a microcontroller */
} System;

#if defined(_WIN32)
#define THIS_SYSTEM SYSTEM_WINDOWS
#elif defined(__APPLE__)
#define THIS_SYSTEM SYSTEM_MACOS
#elif defined(__ANDROID__)
#define THIS_SYSTEM SYSTEM_ANDROID
#elif defined(__linux__)
#define THIS_SYSTEM SYSTEM_LINUX
#elif defined(__wasm__)
#define THIS_SYSTEM SYSTEM_WASM
#else
#define THIS_SYSTEM SYSTEM_NONE
#endif

#if defined(_WIN32)
#define PATH_SEPARATORS "/\\"
#define PATH_LIST_SEPARATOR ";"
#define PROGRAM_SUFFIX ".exe"
#define HOME_VARIABLE "LOCALAPPDATA"
#define CACHES_IN_HOME ""
#else
#define PATH_SEPARATORS "/"
#define PATH_LIST_SEPARATOR ":"
#define PROGRAM_SUFFIX ""
#define HOME_VARIABLE "HOME"
#define CACHES_IN_HOME "/.cache"
#endif

/* Such as "macOS". `system` may be any number. */
static inline const char *system_name(int system) {
    static const char names[][24] = {"another system", "Linux",       "Android",          "Windows",
                                     "macOS",          "WebAssembly", "a microcontroller"};
    return names[system >= SYSTEM_LINUX && system <= SYSTEM_NONE ? system : 0];
}

#endif
