/* Compiles a regular expression to an automaton, by Thompson's construction. Only whole matches are asked for, so
 * captures and greed make no difference. */
#include "layers/regex.h"

#include "base/integer.h"
#include "runtime/routines/pattern.h"
#include "runtime/utf8.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define WORD_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { MAX_STATES = 100000, MAX_REPEATS = 1000, MAX_NESTING = 200, UNBOUNDED = -1 };
enum { IGNORES_CASE = 1, MULTILINE = 2, DOT_TAKES_NEWLINE = 4 }; /* in the order of their letters: i, m and s */
/* The two non-ASCII characters that case-fold to an ASCII letter. */
enum { LONG_S = 0x17f, KELVIN = 0x212a };

typedef struct Parser {
    Builder *builder;
    const char *pattern, *at;
    int flags, nesting;
    bool quoting; /* between \Q and \E */
    LIST(PatternState) states;
} Parser;

typedef struct NamedClass {
    const char *name;
    const char *ranges; /* the first and last character of each, in rising order; strings hold no NUL */
} NamedClass;

static const NamedClass escaped_classes[] = {{"d", "09"}, {"s", "\t\n\f\r  "}, {"w", "09AZ__az"}};
static const NamedClass bracketed_classes[] = {
    {"alnum:]", "09AZaz"},
    {"alpha:]", "AZaz"},
    {"ascii:]", "\1\177"},
    {"blank:]", "\t\t  "},
    {"cntrl:]", "\1\37\177\177"},
    {"digit:]", "09"},
    {"graph:]", "!~"},
    {"lower:]", "az"},
    {"print:]", " ~"},
    {"punct:]", "!/:@[`{~"},
    {"space:]", "\t\r  "},
    {"upper:]", "AZ"},
    {"word:]", "09AZ__az"},
    {"xdigit:]", "09AFaf"},
};

/* Failing skips the rest of the pattern, which ends every loop. */
static void fail(Parser *parser, const char *code, const char *what) {
    refuse(parser->builder, code, "the pattern has %s, near byte %d", what, (int)(parser->at - parser->pattern));
    parser->at += strlen(parser->at);
}

static void fail_invalid(Parser *parser, const char *what) {
    fail(parser, "invalid-attribute", what);
}

static bool accept(Parser *parser, const char *text) {
    bool found = !strncmp(parser->at, text, strlen(text));
    parser->at += found ? strlen(text) : 0;
    return found;
}

/* Returns its index. */
static int emit(Parser *parser, PatternKind kind, int32_t a, int32_t b) {
    if (parser->states.count == MAX_STATES)
        fail(parser, "unsupported-attribute", "too many parts, once its repetitions are written out");
    LIST_PUSH(parser->builder->context->arena, parser->states, (PatternState){kind, a, b});
    return parser->states.count - 1;
}

/* Sets of characters. */

static void emit_overlap(Parser *parser, PatternState range, int32_t low, int32_t high, int32_t shift) {
    if (range.a <= high && range.b >= low)
        emit(parser, PATTERN_RANGE, (int32_t)int_max(range.a, low) + shift, (int32_t)int_min(range.b, high) + shift);
}

static void emit_range(Parser *parser, int32_t low, int32_t high) {
    PatternState range = {PATTERN_RANGE, low, high};
    emit(parser, PATTERN_RANGE, low, high);
    if (!(parser->flags & IGNORES_CASE))
        return;
    if (high >= 0x80)
        fail(parser, "unsupported-attribute", "a character beyond ASCII whose case is to be ignored");
    emit_overlap(parser, range, 'a', 'z', 'A' - 'a');
    emit_overlap(parser, range, 'A', 'Z', 'a' - 'A');
    for (const char *letter = "kKsS"; *letter; letter++)
        emit_overlap(parser, range, *letter, *letter, ((*letter | 0x20) == 'k' ? KELVIN : LONG_S) - *letter);
}

static int by_first_character(const void *left, const void *right) {
    return ((const PatternState *)left)->a - ((const PatternState *)right)->a;
}

/* Replaces the ranges from `first` on by the gaps between them. */
static void complement(Parser *parser, int first) {
    int count = parser->states.count - first;
    PatternState *ranges =
        arena_copy(parser->builder->context->arena, parser->states.at + first, (size_t)count * sizeof *ranges);
    qsort(ranges, (size_t)count, sizeof *ranges, by_first_character);
    parser->states.count = first;
    int32_t next = 0;
    for (int i = 0; i < count; i++) {
        emit(parser, PATTERN_RANGE, next, ranges[i].a - 1);
        next = (int32_t)int_max(next, ranges[i].b + 1);
    }
    emit(parser, PATTERN_RANGE, next, UTF8_LAST_CHARACTER);
}

static void emit_class(Parser *parser, const NamedClass *class, bool negated) {
    int first = parser->states.count;
    for (const char *range = class->ranges; *range; range += 2)
        emit_range(parser, range[0], range[1]);
    if (negated)
        complement(parser, first);
}

/* Such as \d or \W. */
static bool parse_escaped_class(Parser *parser) {
    for (int i = 0; i < COUNT_OF(escaped_classes) && parser->at[0] == '\\'; i++) {
        if ((parser->at[1] | 0x20) == escaped_classes[i].name[0]) {
            parser->at += 2;
            emit_class(parser, &escaped_classes[i], parser->at[-1] < 'a');
            return true;
        }
    }
    return false;
}

/* Such as [:alpha:] or [:^space:]. */
static bool parse_bracketed_class(Parser *parser) {
    if (!strstr(parser->at, ":]") || !accept(parser, "[:"))
        return false;
    bool negated = accept(parser, "^");
    for (int i = 0; i < COUNT_OF(bracketed_classes); i++) {
        if (accept(parser, bracketed_classes[i].name)) {
            emit_class(parser, &bracketed_classes[i], negated);
            return true;
        }
    }
    fail_invalid(parser, "an unknown class of characters");
    return true;
}

/* Reads from `least` to `most` digits. */
static int32_t parse_number(Parser *parser, const char *digits, int base, size_t least, size_t most) {
    char word[16] = "";
    size_t length = (size_t)int_min((int64_t)strspn(parser->at, digits), (int64_t)most);
    memcpy(word, parser->at, length);
    parser->at += length;
    if (length < least)
        fail_invalid(parser, "too few digits");
    return (int32_t)int_min(strtoll(word, NULL, base), UTF8_LAST_CHARACTER + 1);
}

/* What follows a backslash. */
static int32_t parse_escape(Parser *parser) {
    static const char letters[] = "afnrtv", controls[] = "\a\f\n\r\t\v", octal[] = "01234567";
    if (accept(parser, "x{")) {
        int32_t character = parse_number(parser, HEX_DIGITS, 16, 1, 12);
        if (!accept(parser, "}") || character > UTF8_LAST_CHARACTER)
            fail_invalid(parser, "an invalid character code");
        return character;
    }
    if (accept(parser, "x"))
        return parse_number(parser, HEX_DIGITS, 16, 2, 2);
    char first = *parser->at;
    if (first == '0' || strspn(parser->at, octal) > 1)
        return parse_number(parser, octal, 8, 1, 3);
    const char *letter = first ? strchr(letters, first) : NULL;
    if (letter || (!(first & 0x80) && !strchr(WORD_CHARACTERS, first)) || first == '_') {
        parser->at++;
        return letter ? controls[letter - letters] : first;
    }
    if (first && strchr("pPC", first))
        fail(parser, "unsupported-attribute", "\\p, \\P or \\C, which are not supported");
    else
        fail_invalid(parser, "an unknown escape");
    return 0;
}

static int32_t parse_character(Parser *parser) {
    if (!parser->quoting && accept(parser, "\\"))
        return parse_escape(parser);
    int32_t character = *parser->at ? utf8_take(&parser->at) : 0;
    if (character < 0)
        fail_invalid(parser, "bytes that are not UTF-8");
    return character;
}

/* What follows "[" or "[^". A "]" that comes first is a member. */
static void parse_members(Parser *parser) {
    do {
        if (parse_escaped_class(parser) || parse_bracketed_class(parser))
            continue;
        int32_t low = parse_character(parser), high = low;
        if (strncmp(parser->at, "-]", 2) != 0 && accept(parser, "-"))
            high = parse_character(parser);
        if (high < low)
            fail_invalid(parser, "a range that runs backwards");
        emit_range(parser, low, high);
    } while (*parser->at && *parser->at != ']');
    if (!accept(parser, "]"))
        fail_invalid(parser, "a [ that is not closed");
}

/* Anything that takes one character. */
static void parse_set(Parser *parser) {
    int set = emit(parser, PATTERN_SET, 0, 0);
    bool is_special = !parser->quoting, negated = false;
    if (is_special && accept(parser, "[")) {
        negated = accept(parser, "^");
        parse_members(parser);
    } else if (is_special && accept(parser, ".")) {
        negated = true;
        if (!(parser->flags & DOT_TAKES_NEWLINE))
            emit_range(parser, '\n', '\n');
    } else if (!is_special || !parse_escaped_class(parser)) {
        int32_t character = parse_character(parser);
        emit_range(parser, character, character);
    }
    parser->states.at[set] = (PatternState){PATTERN_SET, parser->states.count - set - 1, negated};
}

/* Structure. */

static void parse_alternatives(Parser *parser);

static bool parse_place(Parser *parser) {
    int lines = parser->flags & MULTILINE ? -1 : 0;
    const struct {
        const char *text;
        int places;
    } marks[] = {{"^", PLACE_TEXT_START | (lines & PLACE_AFTER_NEWLINE)},
                 {"$", PLACE_TEXT_END | (lines & PLACE_BEFORE_NEWLINE)},
                 {"\\A", PLACE_TEXT_START},
                 {"\\z", PLACE_TEXT_END},
                 {"\\b", PLACE_WORD_EDGE},
                 {"\\B", PLACE_NO_WORD_EDGE}};
    for (int i = 0; i < COUNT_OF(marks); i++) {
        if (accept(parser, marks[i].text)) {
            emit(parser, PATTERN_REQUIRE, marks[i].places, 0);
            return true;
        }
    }
    return false;
}

/* Such as "i-s". U swaps greedy and lazy repetition. */
static void parse_flags(Parser *parser) {
    static const char letters[] = "imsU";
    for (bool clears = false; *parser->at; parser->at++) {
        clears = clears || accept(parser, "-");
        const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;
        if (!letter)
            return;
        int flag = 1 << (letter - letters);
        parser->flags = clears ? parser->flags & ~flag : parser->flags | flag;
    }
}

/* What follows "(". Returns false if it only sets flags, which then last to the end of the group around it. */
static bool parse_group(Parser *parser) {
    int outer_flags = parser->flags;
    if (accept(parser, "?P<") || accept(parser, "?<")) {
        size_t length = strspn(parser->at, WORD_CHARACTERS);
        parser->at += length;
        if (!length || !accept(parser, ">"))
            fail_invalid(parser, "a group with no valid name");
    } else if (accept(parser, "?")) {
        parse_flags(parser);
        if (accept(parser, ")"))
            return false;
        if (!accept(parser, ":"))
            fail_invalid(parser, "an unknown kind of group");
    }
    if (++parser->nesting > MAX_NESTING)
        fail(parser, "unsupported-attribute", "groups that are nested too deeply");
    else
        parse_alternatives(parser);
    if (!accept(parser, ")"))
        fail_invalid(parser, "a ( that is not closed");
    parser->nesting--;
    parser->flags = outer_flags;
    return true;
}

typedef struct Repetition {
    int least, most;
} Repetition;

/* A brace that starts no valid count is an ordinary character. */
static bool parse_counts(Parser *parser, Repetition *repetition) {
    const char *end = parser->at + 1;
    if (*parser->at != '{' || !strspn(end, DIGITS))
        return false;
    end += strspn(end, DIGITS);
    end += *end == ',' ? 1 + strspn(end + 1, DIGITS) : 0;
    if (*end != '}')
        return false;
    parser->at++;
    repetition->least = repetition->most = parse_number(parser, DIGITS, 10, 1, 12);
    if (accept(parser, ","))
        repetition->most = *parser->at == '}' ? UNBOUNDED : parse_number(parser, DIGITS, 10, 1, 12);
    int limit = repetition->most == UNBOUNDED ? MAX_REPEATS : repetition->most;
    if (!accept(parser, "}") || repetition->least > limit || limit > MAX_REPEATS)
        fail_invalid(parser, "an invalid count of repetitions");
    return true;
}

static bool parse_repetition(Parser *parser, Repetition *repetition) {
    char mark = *parser->at;
    *repetition = (Repetition){mark == '+', mark == '?' ? 1 : UNBOUNDED};
    if (!accept(parser, "*") && !accept(parser, "+") && !accept(parser, "?") && !parse_counts(parser, repetition))
        return false;
    accept(parser, "?");
    return true;
}

/* Replaces the states from `first` on by copies of them. Distances are relative, so a copy needs no change. */
static void repeat(Parser *parser, int first, Repetition repetition) {
    int size = parser->states.count - first;
    if (!size)
        return;
    const PatternState *body =
        arena_copy(parser->builder->context->arena, parser->states.at + first, (size_t)size * sizeof *body);
    parser->states.count = first;
    int copies = repetition.most == UNBOUNDED ? (int)int_max(repetition.least, 1) : repetition.most;
    for (int copy = 0; copy < copies && !parser->builder->failed; copy++) {
        if (copy >= repetition.least)
            emit(parser, PATTERN_FORK, 1, size + 1);
        for (int i = 0; i < size; i++)
            emit(parser, (PatternKind)body[i].kind, body[i].a, body[i].b);
    }
    if (repetition.most == UNBOUNDED)
        emit(parser, PATTERN_FORK, 1, -size);
}

/* Returns false if there was nothing that could be repeated. */
static bool parse_atom(Parser *parser) {
    if (!parser->quoting && accept(parser, "("))
        return parse_group(parser);
    if (parser->quoting || !parse_place(parser))
        parse_set(parser);
    return true;
}

static void parse_sequence(Parser *parser) {
    int last = -1; /* the first state of what a repetition would apply to */
    while (*parser->at && (parser->quoting || !strchr("|)", *parser->at))) {
        Repetition repetition;
        int first = parser->states.count;
        if (accept(parser, parser->quoting ? "\\E" : "\\Q")) {
            parser->quoting = !parser->quoting;
        } else if (parser->quoting || !parse_repetition(parser, &repetition)) {
            last = parse_atom(parser) ? first : last;
        } else if (last < 0) {
            fail_invalid(parser, "a repetition of nothing, or of another");
        } else {
            repeat(parser, last, repetition);
            last = -1;
        }
    }
}

/* Each alternative starts with a fork to the next, and ends by jumping to the next one's end. */
static void parse_alternatives(Parser *parser) {
    for (int jump = -1;;) {
        int fork = emit(parser, PATTERN_FORK, 1, 1);
        parse_sequence(parser);
        int end = parser->states.count;
        if (jump >= 0)
            parser->states.at[jump] = (PatternState){PATTERN_FORK, end - jump, end - jump};
        if (!accept(parser, "|"))
            return;
        jump = emit(parser, PATTERN_FORK, 1, 1);
        parser->states.at[fork].b = jump + 1 - fork;
    }
}

Value *regex_compile(Builder *builder, const char *pattern) {
    Parser parser = {.builder = builder, .pattern = pattern, .at = pattern};
    parse_alternatives(&parser);
    if (*parser.at)
        fail_invalid(&parser, "a ) that closes nothing");
    Shape shape = shape_from_ints(builder->pool, (int64_t[]){parser.states.count, 3}, 2);
    return build_constant(builder, DTYPE_I32, &shape, parser.states.at);
}
