/* Arenas: zeroed memory that is freed all at once, and growable lists that live in one. */
#ifndef TENON_BASE_ARENA_H
#define TENON_BASE_ARENA_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(format_index, first) __attribute__((__format__(printf, format_index, first)))

/* A zeroed Arena is empty and ready. Allocation never returns NULL: when memory runs out it jumps to `exhausted`,
 * which every public entry point sets and turns into an error. */
typedef struct Arena {
    struct ArenaBlock *blocks;
    char *next, *end;
    struct ArenaCleanup *cleanups;
    jmp_buf *exhausted;
} Arena;

void *arena_alloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_array(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *source, size_t bytes) __attribute__((returns_nonnull));
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vformat(Arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* Calls `release(data)` when the arena is freed, latest first, or at once if memory runs out here. */
void arena_defer(Arena *arena, void (*release)(void *), void *data);
/* Jumps as a failed allocation does, for memory that ran out elsewhere. */
_Noreturn void arena_give_up(Arena *arena);
void arena_free(Arena *arena);
/* An arena for temporary data. It may be freed at any time, and is freed with `parent` at the latest. */
Arena *arena_create_scratch(Arena *parent);

#define ARENA_NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_array(arena, (size_t)(count), sizeof(Type)))

/* A zeroed list is empty. LIST_PUSH evaluates `list` more than once. */
#define LIST(Type)           \
    struct {                 \
        Type *at;            \
        int count, capacity; \
    }
#define LIST_PUSH(arena, list, ...)                                                                               \
    do {                                                                                                          \
        (list).at = arena_grow(arena, (list).at, (list).count, &(list).capacity, sizeof(__typeof__(*(list).at))); \
        (list).at[(list).count] = (__VA_ARGS__);                                                                  \
        (list).count++;                                                                                           \
    } while (0)
#define LIST_INSERT(arena, list, place, item)                        \
    do {                                                             \
        LIST_PUSH(arena, list, item);                                \
        for (int later = (list).count - 1; later > (place); later--) \
            (list).at[later] = (list).at[later - 1];                 \
        (list).at[place] = (item);                                   \
    } while (0)
void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t size) __attribute__((returns_nonnull));

#endif
