/* Reading the text of a target. */
#include "helpers/scratch.h"

#include "platform/cpu.h"
#include "target/target.h"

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
        {"llvm -mtriple=aarch64-linux-gnu", "neon", 4, 32, 4},
        {"llvm -mcpu=cortex-a72 -mtriple=aarch64-unknown-linux-gnu -mattr=+neon", "neon", 4, 32, 4},
        {"llvm -mtriple=x86_64-pc-linux-gnu -mcpu=haswell", "avx2", 8, 16, 4},
#if defined(__x86_64__)
        {"llvm", "portable", 4, 16, 4},
        {" llvm  -num-cores=7 -mcpu=generic ", "portable", 4, 16, 7},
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

static void arm_extensions_choose_the_dot_product(void **state) {
    (void)state;
    assert_int_equal(parse("llvm -mtriple=aarch64").dot_features, 0);
    assert_int_equal(parse("llvm -mtriple=aarch64 -mattr=+v8.2a,+dotprod").dot_features, CPU_ARM_DOTPROD);
    assert_int_equal(parse("llvm -mtriple=aarch64 -mcpu=neoverse-v1").dot_features, CPU_ARM_I8MM);
    assert_int_equal(parse("llvm -mtriple=aarch64 -mcpu=neoverse-v1").features, 0);
}

static void variants_come_best_first_and_once(void **state) {
    (void)state;
    Arena arena = {0};
    TargetTexts texts =
        target_variants(&arena, "llvm -mtriple=x86_64 -mcpu=haswell,core2,alderlake,skx,haswell -num-cores=3");
    const char *const names[] = {"avx512", "avx2", "avx2", "portable"};
    assert_int_equal(texts.count, COUNT_OF(names));
    for (int i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(parse(texts.at[i]).name, names[i]);
        assert_int_equal(parse(texts.at[i]).cores, 3);
    }
    assert_true(parse(texts.at[1]).has_vnni);
    assert_string_equal(parse("llvm -mcpu=all").name, parse("native").name);
    assert_int_equal(parse("llvm -mcpu=all,native").cores, parse("native").cores);
    assert_int_equal(target_variants(&arena, "llvm -mcpu=all,native").count,
                     target_variants(&arena, "llvm -mcpu=all").count);
    arena_free(&arena);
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
        {"llvm -mcpu=cortex-a76", "is an AArch64 CPU", "-mtriple=aarch64-linux-gnu"},
        {"llvm -mtriple=aarch64-linux-gnu -mcpu=native", "another architecture", "-mcpu=all"},
        {"llvm -mattr=+dotprod", "no attribute '+dotprod' for x86-64", "-mcpu"},
#endif
        {"llvm -mcpu=generic,", "no CPU named ''", "all"},
        {"llvm -mcpu=generic,native", "one of a list", "-mcpu=all"},
        {"llvm -mtriple=riscv64-linux-gnu", "does not compile for 'riscv64-linux-gnu'", "aarch64-linux-gnu"},
        {"llvm -mtriple=arm64-apple-ios -num-cores=linux", "does not compile for", "aarch64-linux-gnu"},
        {"llvm -mtriple=aarch64 -mattr=+neon,+sve", "no attribute '+sve'", "+dotprod"},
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
        cmocka_unit_test(named_targets_have_their_facts),        cmocka_unit_test(native_target_fits_this_cpu),
        cmocka_unit_test(arm_extensions_choose_the_dot_product), cmocka_unit_test(variants_come_best_first_and_once),
        cmocka_unit_test(wrong_targets_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
