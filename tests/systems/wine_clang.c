/* A C compiler for Tenon to run under Wine. `zig cc` needs file locks that Wine 8 lacks, so this starts the clang and
 * the linker inside zig.exe, which lies beside it, directly. The linker reads Wine's own DLLs for their exports. */
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <process.h>

enum { MOST_WORDS = 256, WORD_BYTES = 1024 };

static const char *words[MOST_WORDS];
static int word_count;

static void add(const char *prefix, const char *word) {
    static char quoted[MOST_WORDS][WORD_BYTES];
    snprintf(quoted[word_count], WORD_BYTES, "\"%s%s\"", prefix, word);
    words[word_count] = quoted[word_count];
    word_count++;
}

int main(int count, char **given) {
    char folder[WORD_BYTES], zig[2 * WORD_BYTES];
    snprintf(folder, sizeof folder, "%.*s", (int)(strlen(given[0]) - strlen("clang.exe")), given[0]);
    snprintf(zig, sizeof zig, "%szig.exe", folder);
    add("", zig);
    if (strcmp(given[1], "-shared") != 0) {
        for (const char **word =
                 (const char *[]){"clang", "--target=x86_64-w64-windows-gnu", "-ffreestanding", "-isystem", NULL};
             *word; word++)
            add("", *word);
        add(folder, "lib/include");
        for (int i = 1; i < count; i++)
            add("", given[i]);
    } else {
        for (const char **word =
                 (const char *[]){"lld-link", "-lldmingw", "-dll", "-noentry", "-alternatename:___chkstk_ms=__chkstk",
                                  "C:/windows/system32/ucrtbase.dll", "C:/windows/system32/ntdll.dll", NULL};
             *word; word++)
            add("", *word);
        for (int i = 1; i < count; i++)
            if (given[i][0] != '-')
                add(i == count - 1 ? "-out:" : "", given[i]);
    }
    return (int)_spawnv(_P_WAIT, zig, words);
}
#endif
