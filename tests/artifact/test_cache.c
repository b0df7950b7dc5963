/* The cache of compiled code, and the digest that names its entries. */
#include "helpers/scratch.h"

#include "artifact/cache.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *hexadecimal(Arena *arena, Digest digest) {
    const char *text = "";
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        text = arena_format(arena, "%s%02x", text, digest.bytes[i]);
    return text;
}

/* Byte i of each message is i % 251. The digests are those of Python's hashlib. */
static void digests_are_sha256(void **state) {
    const struct {
        int length;
        const char *digest;
    } cases[] = {
        {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
        {3, "ae4b3280e56e2faf83f414a6e3dabe9d5fbe18976544c05fed121accb85b53fc"},
        {55, "463eb28e72f82e0a96c0a4cc53690c571281131f672aa229e0d45ae59b598b59"},
        {56, "da2ae4d6b36748f2a318f23e7ab1dfdf45acdc9d049bd80e59de82a60895f562"},
        {63, "29af2686fd53374a36b0846694cc342177e428d1647515f078784d69cdb9e488"},
        {64, "fdeab9acf3710362bd2658cdc9a29e8f9c757fcf9811603a8c447cd1d9151108"},
        {1000, "4e4c294b331f7a2099a379bec34b9f9fc03dc46ab465d998f4d683da53487e6d"},
    };
    uint8_t message[1000];
    for (int i = 0; i < COUNT_OF(message); i++)
        message[i] = (uint8_t)(i % 251);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Sha256 hash = sha256_begin();
        size_t split = (size_t)cases[i].length / 3;
        sha256_add(&hash, message, split);
        sha256_add(&hash, message + split, (size_t)cases[i].length - split);
        assert_string_equal(hexadecimal(&((Scratch *)*state)->arena, sha256_end(&hash)), cases[i].digest);
    }
}

static const uint8_t payload[1000] = "contents";
static const Span contents = {payload, sizeof payload};

/* All in one shard. */
static Digest key_number(int number) {
    return (Digest){{0, (uint8_t)number}};
}

static const char *entry_path(const Cache *cache, int number) {
    return arena_format(cache->arena, "%s/00/%s", cache->folder, hexadecimal(cache->arena, key_number(number)));
}

static void put(const Cache *cache, int number) {
    Digest key = key_number(number);
    cache_put(cache, &key, contents);
}

static bool holds(const Cache *cache, int number) {
    Digest key = key_number(number);
    Span found;
    return cache_get(cache, &key, &found) && found.size == contents.size && !memcmp(found.data, payload, found.size);
}

static void damaged_entry_is_a_miss_and_is_fixed(void **state) {
    Scratch *scratch = *state;
    Cache cache = cache_open(&scratch->arena);
    Digest first = key_number(1), second = key_number(2);
    Span found;
    assert_false(cache_get(&cache, &first, &found));
    put(&cache, 1);
    assert_true(holds(&cache, 1));
    Span entry = read_file(scratch, entry_path(&cache, 1));
    assert_int_equal(file_replace(entry_path(&cache, 2), entry.data, entry.size), 0);
    assert_false(cache_get(&cache, &second, &found));
    ((uint8_t *)entry.data)[500] ^= 1;
    const size_t sizes[] = {entry.size, 400, 5, 0};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(file_replace(entry_path(&cache, 1), entry.data, sizes[i]), 0);
        assert_false(cache_get(&cache, &first, &found));
        put(&cache, 1);
        assert_true(holds(&cache, 1));
    }
}

static void least_recently_used_entry_goes(void **state) {
    Cache cache = cache_open(&((Scratch *)*state)->arena);
    cache.limit = 4000;
    for (int i = 1; i <= 3; i++) {
        put(&cache, i);
        const struct timespec times[] = {{.tv_sec = i}, {.tv_sec = i}};
        assert_int_equal(utimensat(AT_FDCWD, entry_path(&cache, i), times, 0), 0);
    }
    assert_true(holds(&cache, 1));
    put(&cache, 4);
    assert_false(holds(&cache, 2));
    assert_true(holds(&cache, 1) && holds(&cache, 3) && holds(&cache, 4));
    cache.limit = 1000;
    put(&cache, 5);
    assert_false(holds(&cache, 5));
}

static void limit_holds_over_all_shards(void **state) {
    Cache cache = cache_open(&((Scratch *)*state)->arena);
    enum { ENTRY_BYTES = sizeof payload + sizeof(Digest), ROOM = 300 };
    cache.limit = (int64_t)ROOM * ENTRY_BYTES;
    for (int i = 0; i < 2 * ROOM; i++) {
        cache_put(&cache, &(Digest){{(uint8_t)(i % 16), (uint8_t)(i / 16)}}, contents);
        int count = 0;
        for (int shard = 0; shard < 16 && shard <= i; shard++)
            count += count_entries(arena_format(cache.arena, "%s/%02x", cache.folder, shard));
        assert_in_range(count, i < ROOM / 2 ? i + 1 : ROOM / 2, ROOM);
    }
}

static void environment_limits_the_cache(void **state) {
    (void)state;
    const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"0", 0},     {"1234", 1234}, {"500M", 500 << 20}, {"4g", INT64_C(4) << 30},
                 {"-1", -1},   {"G", -1},      {"1.5G", -1},        {"9999999999T", -1},
                 {"", 1 << 30}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        int64_t bytes;
        setenv("TENON_CACHE_LIMIT", cases[i].text, 1);
        assert_int_equal(cache_limit(&bytes), cases[i].bytes >= 0);
        assert_int_equal(bytes, cases[i].bytes >= 0 ? cases[i].bytes : 1 << 30);
    }
}

static void processes_share_an_entry(void **state) {
    Cache cache = cache_open(&((Scratch *)*state)->arena);
    pid_t child = fork();
    bool always_held = true;
    for (int i = 0; i < 100; i++) {
        put(&cache, 1);
        always_held &= holds(&cache, 1);
    }
    if (!child)
        _exit(!always_held);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(always_held && !status);
    assert_int_equal(count_entries(arena_format(cache.arena, "%s/00", cache.folder)), 1);
}

static void environment_places_the_cache(void **state) {
    Arena *arena = &((Scratch *)*state)->arena;
    setenv("TENON_CACHE_DIR", "own", 1);
    setenv("XDG_CACHE_HOME", "/shared", 1);
    setenv("HOME", "/home/someone", 1);
    assert_string_equal(cache_root(arena), "own");
    setenv("TENON_CACHE_DIR", "", 1);
    assert_string_equal(cache_root(arena), "/shared/tenon");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_string_equal(cache_root(arena), "/home/someone/.cache/tenon");
    unsetenv("HOME");
    Cache nowhere = cache_open(arena);
    put(&nowhere, 1);
    assert_false(holds(&nowhere, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(digests_are_sha256),
        SCRATCH_TEST(damaged_entry_is_a_miss_and_is_fixed),
        SCRATCH_TEST(least_recently_used_entry_goes),
        SCRATCH_TEST(limit_holds_over_all_shards),
        SCRATCH_TEST(environment_limits_the_cache),
        SCRATCH_TEST(processes_share_an_entry),
        SCRATCH_TEST(environment_places_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
