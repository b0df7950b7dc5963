/* Finds the word that a misspelt one was meant to be. */
#ifndef TENON_BASE_SPELLING_H
#define TENON_BASE_SPELLING_H

/* NULL if none is close. The first of equally close names wins, and entries may be NULL. */
const char *nearest_name(const char *word, const char *const *names, int count);

#endif
