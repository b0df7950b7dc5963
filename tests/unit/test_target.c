/* Reading the text of a target. */
#include "scratch.h"

#include "runtime/cpu.h"
#include "schedule/cpu/target.h"

static Target parse(const char *text) {
    Diagnostic diagnostic;
    Target target;
    assert_int_equal(target_parse(&diagnostic, text, &target), STATUS_OK);
    return target;
}

static void named_targets_have_their_facts(void **state) {
    (void)state;
    const struct {
        const char *text, *name;
        int lanes, registers, cores;
    } cases[] = {
        {"llvm", "portable", 4, 16, 4},
        {" llvm  -num-cores=7 -mcpu=generic ", "portable", 4, 16, 7},
#if defined(__x86_64__)
        {"llvm -mcpu=core-avx2", "avx2", 8, 16, 4},
        {"llvm --mcpu=skylake", "avx2", 8, 16, 4},
        {"llvm -mcpu=skylake-avx512 -num-cores=2", "avx512", 16, 32, 2},
#endif
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Target target = parse(cases[i].text);
        assert_string_equal(target.name, cases[i].name);
        assert_int_equal(target.lanes, cases[i].lanes);
        assert_int_equal(target.registers, cases[i].registers);
        assert_int_equal(target.cores, cases[i].cores);
    }
}

static void native_target_fits_this_cpu(void **state) {
    (void)state;
    Target target = parse(NULL);
    assert_int_equal(target.features & ~cpu_features(), 0);
    assert_int_equal(target.cores, cpu_usable_cores());
    assert_true(target.l1_bytes >= 16384 && target.l2_bytes > target.l1_bytes);
    assert_string_equal(parse("llvm -mcpu=native").name, target.name);
    assert_int_equal(parse("native -num-cores=3").cores, 3);
#if defined(__x86_64__)
    assert_int_equal(target.lanes, __builtin_cpu_supports("avx512vl") ? 16 : __builtin_cpu_supports("avx2") ? 8 : 4);
#endif
}

static void wrong_targets_are_explained(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"", "no target named ''", "llvm -mcpu=NAME"},
        {"gpu", "no target named 'gpu'", "llvm -mcpu=NAME"},
        {"llvm -mcpu=vax", "no CPU named 'vax'", "generic"},
        {"llvm -mcpu=generci", "no CPU named 'generci'", "did you mean \"llvm -mcpu=generic\"?"},
#if defined(__x86_64__)
        {"llvm -mcpu=", "no CPU named ''", "znver5"},
#endif
        {"llvm -mcpu", "no target option '-mcpu'", ""},
        {"native -mcpu=generic", "no option of the native target", ""},
        {"llvm -num-cores=0", "from 1 to 1024, not '0'", ""},
        {"llvm -num-cores= 2", "not ''", ""},
        {"llvm -num-cores=2x", "not '2x'", ""},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Diagnostic diagnostic;
        Target target;
        assert_int_equal(target_parse(&diagnostic, cases[i][0], &target), STATUS_FAILED);
        assert_string_equal(diagnostic.code, "unknown-target");
        assert_contains(diagnostic.message, cases[i][1]);
        assert_contains(diagnostic.help, cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(named_targets_have_their_facts),
        cmocka_unit_test(native_target_fits_this_cpu),
        cmocka_unit_test(wrong_targets_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
