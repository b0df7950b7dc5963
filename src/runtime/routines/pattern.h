/* A regular expression compiled to an NFA, so that matching takes time linear in the text. Artifacts store these
 * numbers. */
#ifndef TENON_RUNTIME_ROUTINES_PATTERN_H
#define TENON_RUNTIME_ROUTINES_PATTERN_H

#include <stdint.h>

/* A match starts at the first state, and must step just past the last one as the text ends. Jumps are relative. */
typedef enum {
    PATTERN_SET = 1,     /* takes a character that is in one of the `a` ranges that follow or, if `b` is set, in none */
    PATTERN_RANGE = 2,   /* the characters from `a` to `b` */
    PATTERN_FORK = 3,    /* jumps by both `a` and `b` */
    PATTERN_REQUIRE = 4, /* an anchor: continues if this position is in the PatternPlace mask `a` */
} PatternKind;

typedef enum {
    PLACE_TEXT_START = 1,
    PLACE_TEXT_END = 2,
    PLACE_AFTER_NEWLINE = 4,
    PLACE_BEFORE_NEWLINE = 8,
    PLACE_WORD_EDGE = 16,
    PLACE_NO_WORD_EDGE = 32,
} PatternPlace;

typedef struct PatternState {
    int32_t kind, a, b;
} PatternState;

#endif
