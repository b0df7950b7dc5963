/* The promises of the platform layer's headers, which every operating system's implementation must keep. */
#include "platform/encoding.h"
#include "platform/folder.h"
#include "platform/library.h"
#include "platform/memory.h"
#include "platform/process.h"
#include "platform/thread.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include "helpers/scratch.h"

static const char *joined_listing(Scratch *scratch, const char *path, FolderOrder order) {
    FolderListing listing;
    assert_int_equal(folder_list(path, order, &listing), 0);
    const char *text = "";
    for (int i = 0; i < listing.count; i++)
        text = arena_format(&scratch->arena, "%s%s ", text, listing.names[i]);
    folder_listing_free(&listing);
    return text;
}

static void folders_are_created_and_listed_in_order(void **state) {
    Scratch *scratch = *state;
    const char *folder = scratch_path(scratch, "a/b");
    FolderListing listing;
    assert_int_equal(folder_create_one(folder, false), ENOENT);
    assert_int_equal(folder_list(folder, FOLDER_UNSORTED, &listing), ENOENT);
    assert_int_equal(listing.count, 0);
    for (int again = 0; again < 2; again++)
        assert_int_equal(folder_create_all(folder, true), 0);
    assert_int_equal(folder_create_one(folder, false), EEXIST);
    assert_int_equal(folder_check_writable(folder), 0);
    assert_string_equal(joined_listing(scratch, folder, FOLDER_NATURAL), "");
    write_file(scratch, "a/b/set_10", "", 0);
    assert_int_equal(folder_check_writable(write_file(scratch, "a/b/set_2", "", 0)), ENOTDIR);
    assert_string_equal(joined_listing(scratch, folder, FOLDER_ALPHABETICAL), "set_10 set_2 ");
    assert_string_equal(joined_listing(scratch, folder, FOLDER_NATURAL), "set_2 set_10 ");
}

static void only_regular_files_are_opened(void **state) {
    Scratch *scratch = *state;
    const char *path = write_file(scratch, "file", "magic", 5), *pipe = scratch_path(scratch, "pipe");
    assert_int_equal(mkfifo(pipe, S_IRWXU), 0);
    FileHandle file;
    size_t bytes;
    assert_string_equal(file_problem_text(file_open(scratch->folder, &file, &bytes)), "it is a folder");
    assert_string_equal(file_problem_text(file_open(pipe, &file, &bytes)), "it is not a regular file");
    assert_int_equal(file_open(path, &file, &bytes), 0);
    assert_int_equal(bytes, 5);
    file_close(file);
    assert_true(file_starts_with(path, "mag"));
    assert_false(file_starts_with(path, "magics") || file_starts_with(path, "x") || file_starts_with(pipe, "m"));
}

static void only_whole_pages_are_discarded(void **state) {
    (void)state;
    char *data = NULL;
    assert_int_equal(memory_map_huge(HUGE_PAGE_BYTES, &data), 0);
    assert_int_equal((uintptr_t)data % HUGE_PAGE_BYTES, 0);
    data[1] = data[HUGE_PAGE_BYTES - 2] = 7;
    assert_false(memory_discard(data + 1, 4096));
    assert_true(memory_discard(data + 1, HUGE_PAGE_BYTES - 2));
    assert_int_equal(data[1] + data[HUGE_PAGE_BYTES - 2], 14);
    memory_unmap(data, HUGE_PAGE_BYTES);
}

static Process run_script(const char *script) {
    Process process = {0};
    assert_int_equal(process_start(&process, (const char *[]){"/bin/sh", "-c", script, NULL}, NULL, NULL), 0);
    assert_int_equal(process_poll((Process *[]){&process}, 1, -1), 0);
    assert_true(process.is_ready);
    process_finish(&process);
    return process;
}

static void a_child_reports_its_output_and_how_it_ended(void **state) {
    (void)state;
    Process failed = run_script("cat; echo out; echo error >&2; exit 3"), killed = run_script("kill -9 $$");
    assert_string_equal(failed.output, "out\nerror\n");
    assert_true(failed.exit_status == 3 && !failed.signal);
    assert_true(!killed.exit_status && killed.signal == 9);
    assert_false(process_was_interrupted(&killed));
}

static void *answer(void *word) {
    atomic_store((_Atomic uint32_t *)word, 1);
    thread_wake_all(word);
    return NULL;
}

static void a_thread_wakes_one_that_waits_on_a_word(void **state) {
    (void)state;
    _Atomic uint32_t word = 0;
    Thread thread;
    assert_true(thread_start(&thread, answer, (void *)&word, (ThreadOptions){.blocks_signals = true}));
    while (!atomic_load(&word))
        thread_wait_on(&word, 0);
    thread_join(thread);
}

static void installed_libraries_are_found_by_name(void **state) {
    (void)state;
    assert_null(library_open("libtenon-absent.so").handle);
    Library library = library_open("libm.so.6");
    double (*root)(double), (*absent)(double);
    assert_false(library_function(&library, "tenon_absent", (void *)&absent));
    assert_true(library_function(&library, "cbrt", (void *)&root));
    assert_non_null(library_path(&library, "cbrt"));
    library_close(&library);
    assert_true(root(8) == 2);
}

static void conversion_stops_at_an_invalid_sequence(void **state) {
    (void)state;
    char text[8];
    size_t bytes = sizeof text;
    assert_int_equal(encoding_convert("UTF-8", "UTF-16LE", "a\xff", 2, text, &bytes), CONVERTED_PART);
    assert_int_equal(bytes, 2);
    assert_int_equal(encoding_convert("no-such-encoding", "UTF-8", "a", 1, text, &bytes), CONVERSION_UNKNOWN);
    assert_int_equal(bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(folders_are_created_and_listed_in_order),
        SCRATCH_TEST(only_regular_files_are_opened),
        cmocka_unit_test(only_whole_pages_are_discarded),
        cmocka_unit_test(a_child_reports_its_output_and_how_it_ended),
        cmocka_unit_test(a_thread_wakes_one_that_waits_on_a_word),
        cmocka_unit_test(installed_libraries_are_found_by_name),
        cmocka_unit_test(conversion_stops_at_an_invalid_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
