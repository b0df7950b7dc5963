/* A fixture: a temporary folder that holds the test's files, its cache and its $TMPDIR, and helpers for files. */
#ifndef TENON_TESTS_SCRATCH_H
#define TENON_TESTS_SCRATCH_H

#include "base/file.h"
#include "platform/replacement.h"

#include <cmocka.h>
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_create, scratch_remove)

typedef struct Scratch {
    Arena arena;
    const char *folder, *outer_temporary_folder;
} Scratch;

static inline const char *scratch_path(Scratch *scratch, const char *name) {
    return arena_format(&scratch->arena, "%s/%s", scratch->folder, name);
}

static inline int scratch_create(void **state) {
    Scratch *scratch = *state = calloc(1, sizeof(Scratch));
    scratch->outer_temporary_folder = arena_format(&scratch->arena, "%s", file_temporary_folder());
    scratch->folder = mkdtemp(arena_format(&scratch->arena, "%s/tenon-test-XXXXXX", scratch->outer_temporary_folder));
    if (!scratch->folder || mkdir(scratch_path(scratch, "tmp"), S_IRWXU))
        return -1;
    unsetenv("TENON_CFLAGS");
    return setenv("TENON_CACHE_DIR", scratch_path(scratch, "cache"), 1) ||
           setenv("TMPDIR", scratch_path(scratch, "tmp"), 1);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int remove_tree(const char *path) {
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline int scratch_remove(void **state) {
    Scratch *scratch = *state;
    int result = remove_tree(scratch->folder) || setenv("TMPDIR", scratch->outer_temporary_folder, 1);
    arena_free(&scratch->arena);
    free(scratch);
    return result;
}

/* A copy, which the test may change. */
static inline Span read_file(Scratch *scratch, const char *path) {
    Diagnostic diagnostic;
    Span span = {0};
    assert_int_equal(file_map(&scratch->arena, &diagnostic, path, &span), STATUS_OK);
    return (Span){arena_copy(&scratch->arena, span.data, span.size), span.size};
}

static inline const char *write_file(Scratch *scratch, const char *name, const void *data, size_t bytes) {
    const char *path = scratch_path(scratch, name);
    assert_int_equal(file_replace(path, data, bytes), 0);
    return path;
}

static inline void assert_same_files(Scratch *scratch, const char *first, const char *second) {
    Span a = read_file(scratch, first), b = read_file(scratch, second);
    assert_int_equal(a.size, b.size);
    assert_true(!memcmp(a.data, b.data, a.size));
}

static inline int count_entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..");
    closedir(folder);
    return count;
}

static inline void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}

#endif
