/* Edit distance, in which swapping two neighbours is one edit and case does not count. */
#include "base/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST = 96 };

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

const char *nearest_name(const char *word, const char *const *names, int count) {
    const char *best = NULL;
    int best_distance = 0;
    size_t length = strlen(word);
    for (int i = 0; i < count && length <= LONGEST; i++) {
        size_t name_length = names[i] ? strlen(names[i]) : 0;
        if (!name_length || name_length > LONGEST)
            continue;
        int distance = edit_distance(word, (int)length, names[i], (int)name_length);
        size_t shorter = length < name_length ? length : name_length;
        bool is_close = distance <= ((int)shorter + 1) / 3 || (shorter >= 4 && !strncmp(word, names[i], shorter));
        if (is_close && (!best || distance < best_distance)) {
            best = names[i];
            best_distance = distance;
        }
    }
    return best;
}
