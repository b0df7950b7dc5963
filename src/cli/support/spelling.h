/* Finds the word that a misspelt one was meant to be, among candidates that come one at a time. */
#ifndef TENON_CLI_SUPPORT_SPELLING_H
#define TENON_CLI_SUPPORT_SPELLING_H

#include "tenon/compiler.h"

/* Start one as `Guess guess = {.word = word}`. `best` stays NULL while no candidate is close. */
typedef struct Guess {
    const char *word, *best;
} Guess;

static inline void guess_consider(Guess *guess, const char *candidate) {
    guess->best = tenon_nearest_name(guess->word, (const char *const[]){guess->best, candidate}, 2);
}

#endif
