/* Edit distance, in which swapping two neighbours is one edit and case does not count. */
#include "cli/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST = 64 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static int least(int a, int b) {
    return a < b ? a : b;
}

static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            int best = least(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = least(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void guess_consider(Guess *guess, const char *candidate) {
    size_t length = strlen(guess->word), candidate_length = strlen(candidate);
    if (length > LONGEST || candidate_length > LONGEST)
        return;
    int distance = edit_distance(guess->word, (int)length, candidate, (int)candidate_length);
    size_t shorter = length < candidate_length ? length : candidate_length;
    bool is_close = distance <= ((int)shorter + 1) / 3 || (shorter >= 4 && !strncmp(guess->word, candidate, shorter));
    if (is_close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}
