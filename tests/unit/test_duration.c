#include "unit.h"

#include "histogram.h"
#include "util/duration.h"

UNIT_TEST(parses_each_unit)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {
        {"10", 10000000000},  {"10s", 10000000000}, {"500ms", 500000000},  {"2m", 120000000000},
        {"1.5s", 1500000000}, {".25", 250000000},   {"1h", 3600000000000}, {"20us", 20000},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t ns = 0;

        assert_true(duration_parse(cases[i].text, &ns));
        assert_int_equal(ns, cases[i].ns);
    }
}

UNIT_TEST(refuses_what_is_not_a_duration)
{
    static const char *const cases[] = {"",
                                        "s",
                                        "-1",
                                        "0",
                                        "1x",
                                        "1 s",
                                        "nan",
                                        "inf",
                                        "1e3",
                                        "0x10",
                                        "1.2.3",
                                        "1,5",
                                        "99999999999999h"};
    uint64_t ns;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_false(duration_parse(cases[i], &ns));
}

UNIT_TEST(formats_three_digits_at_most)
{
    assert_string_equal(duration_format(0).text, "0 ns");
    assert_string_equal(duration_format(1500).text, "1.5 us");
    assert_string_equal(duration_format(812000000).text, "812 ms");
    assert_string_equal(duration_format(999900000).text, "1.0 s");
    assert_string_equal(duration_format(200 * NS_PER_S).text, "3 min 20 s");
    assert_string_equal(duration_format(7500 * NS_PER_S).text, "2 h 5 min");
}

UNIT_TEST(histogram_bounds_are_inclusive)
{
    assert_int_equal(histogram_bucket(0), 0);
    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        assert_int_equal(histogram_bucket(histogram_bound(i)), i);
        assert_int_equal(histogram_bucket(histogram_bound(i) + 1),
                         MIN(i + 1, HISTOGRAM_BUCKETS - 1));
    }
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parses_each_unit),
        cmocka_unit_test(refuses_what_is_not_a_duration),
        cmocka_unit_test(formats_three_digits_at_most),
        cmocka_unit_test(histogram_bounds_are_inclusive),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
