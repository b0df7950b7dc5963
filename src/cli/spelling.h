/* Finds the word that a misspelt one was meant to be. */
#ifndef TENON_CLI_SPELLING_H
#define TENON_CLI_SPELLING_H

/* Start one as `Guess guess = {.word = word}`. `best` stays NULL while no candidate is close. */
typedef struct Guess {
    const char *word, *best;
    int distance;
} Guess;

void guess_consider(Guess *guess, const char *candidate);

#endif
