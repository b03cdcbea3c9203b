#include <inttypes.h>

#include "base/buffer.h"
#include "layout/address_info.h"
#include "support/check.h"
#include "support/random.h"

static struct error *parse(const char *text, struct address_info *out)
{
    return address_info_parse(text_bytes(text), out);
}

static char *described(const struct address_info *info)
{
    struct buffer text = {0};

    vector_for_each (count, &info->counts)
        buffer_printf(&text, "%" PRIx64 " %s %" PRIu64 "|", count->address,
                      info->labels.items[count->label], count->samples);
    return buffer_text(&text);
}

TEST(reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        "4a2f10,dc-misses=812,instructions=40,\nffffffffc0001000,dc-misses=3,\n",
        "4a2f10,dc-misses=812,instructions=40\nffffffffc0001000,dc-misses=3",
        "4a2f10,dc-misses=812,instructions=40,caller 4a1000,caller "
        "4a0f00,\nffffffffc0001000,dc-misses=3,instructions=0,",
        "\xef\xbb\xbf# notes\r\n0x4A2F10, dc-misses = 812 "
        ",instructions=40\r\n\r\n,,\r\nFFFFFFFFC0001000,DC-MISSES=3\r\n",
        "sep=;\r\"4a2f10\";\"dc-misses=812\";\"instructions=40\"\rffffffffc0001000\tdc-misses="
        "3\t\r",
    };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        SCOPED(address_info_free) struct address_info info = {0};

        assert_ok(parse(texts[i], &info));

        AUTO_FREE char *actual = described(&info);
        assert_string_equal(
            actual, "4a2f10 dc-misses 812|4a2f10 instructions 40|ffffffffc0001000 dc-misses 3|");
        assert_int_equal(info.totals[0], 815);
    }
}

TEST(an_error_names_the_line_and_the_cell)
{
    static const char *const cases[][2] = {
        {"address,misses\n", "line 1: 'address' is not an address"},
        {"10,a=1\r\n\r\n20,a=many", "line 3: 'many' is not a count"},
        {"10,a=-1", "'-1' is not a count"},
        {"10,812", "'812' is neither"},
        {"10,=1", "is neither"},
        {"10,a=1,caller main", "'caller main' is neither"},
        {"10,a=1\n20,\n", "line 2: address 20 has no counts"},
        {"10000000000000000,a=1", "not an address"},
        {"1,a=9223372036854775807\n2,a=1", "line 2: the counts add up"},
        {"1,a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1,j=1,k=1,l=1,m=1,n=1,o=1,p=1,q=1", "more than 16"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(address_info_free) struct address_info info = {0};

        assert_fails(parse(cases[i][0], &info), cases[i][1]);
    }

    SCOPED(address_info_free) struct address_info info = {0};
    AUTO_FREE uint8_t *long_line = memset(xmalloc(MIB + 1), '1', MIB + 1);
    assert_fails(address_info_parse((struct bytes){long_line, MIB + 1}, &info), "longer than");
    assert_fails(address_info_parse((struct bytes){(const uint8_t *)"1\0,\0", 4}, &info), "UTF-16");
}

TEST(reads_back_random_files_and_survives_damage)
{
    struct random random = {9};

    for (int round = 0; round < 1000; round++) {
        SCOPED(buffer_free) struct buffer text = {0};
        SCOPED(buffer_free) struct buffer expected = {0};
        SCOPED(address_info_free) struct address_info info = {0};
        SCOPED(address_info_free) struct address_info damaged = {0};

        for (uint64_t rows = 1 + random_below(&random, 8); rows; rows--) {
            uint64_t address = random_next(&random) >> random_below(&random, 64);

            buffer_printf(&text, "%" PRIx64, address);
            for (uint64_t label = random_below(&random, 3); label < 3; label++) {
                uint64_t samples = 1 + random_below(&random, UINT32_MAX);

                buffer_printf(&text, ",e%" PRIu64 "=%" PRIu64, label, samples);
                buffer_printf(&expected, "%" PRIx64 " e%" PRIu64 " %" PRIu64 "|", address, label,
                              samples);
            }
            buffer_append_text(&text, random_below(&random, 2) ? ",caller 1f" : "");
            buffer_append_text(&text, &",\r\n"[random_below(&random, 3)]);
        }
        assert_ok(address_info_parse(buffer_bytes(&text), &info));

        AUTO_FREE char *actual = described(&info);
        assert_string_equal(actual, buffer_text(&expected));

        random_damage(&random, text.data, text.size, 2);
        AUTO(error) struct error *error = address_info_parse(buffer_bytes(&text), &damaged);
        assert_true(!error || (error->hint && strncmp(error->message, "line ", 5) == 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_same_however_it_was_saved),
        cmocka_unit_test(an_error_names_the_line_and_the_cell),
        cmocka_unit_test(reads_back_random_files_and_survives_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
