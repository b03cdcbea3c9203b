#include "binary/demangle.h"
#include "support/check.h"
#include "support/random.h"

static const char *const names[][2] = {
    {"main", "main"},
    {"", ""},
    {"memcpy@@GLIBC_2.14", "memcpy"},
    {"strlen@plt", "strlen@plt"},
    {"parse.isra.0.cold", "parse"},
    {"parse.constprop.0.part.12", "parse"},
    {"parse.lto_priv.3", "parse"},
    {"parse.llvm.8012345678901234567", "parse"},
    {"work._omp_fn.0", "work._omp_fn.0"},
    {"main.run.func1.2", "main.run.func1.2"},
    {".cold", ".cold"},
    {"_Zombie", "_Zombie"},
    {"_Run", "_Run"},
    {"_ZN4shop6BasketIlE3addEl", "shop::Basket<long>::add"},
    {"_ZNK4shop4Till5totalEv.cold", "shop::Till::total"},
    {"_ZNSs6appendEPKc@@GLIBCXX_3.4", "std::string::append"},
    {"_ZNK4shop4Till4nameB5cxx11Ev", "shop::Till::name"},
    {"_ZNSt8ios_base7failureB5cxx11D1Ev", "std::ios_base::failure::~failure"},
    {"_ZN1aB5cxx111bB5cxx11B2v2Ev", "a::b[abi:v2]"},
    {"_Znwm@plt", "operator new@plt"},
    {"_Z3maxIiET_S0_S0_", "max<int>"},
    {"_Z4callIPFbiEEvT_", "call<bool (*)(int)>"},
    {"_ZN12_GLOBAL__N_14TillD2Ev", "(anonymous namespace)::Till::~Till"},
    {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
    {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
    {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
    {"_ZN4core3ptr44drop_in_place$LT$$u5b$u8$u3b$$u20$4$u5d$$GT$17h0123456789abcdefE",
     "core::ptr::drop_in_place<[u8; 4]>"},
    {"_RNvNtCs1234_7program4shop8checkout", "program::shop::checkout"},
    {"_RINvCs1234_7program3sumAhj4_EB2_", "program::sum::<[u8; 4]>"},
};

TEST(names_read_as_in_the_source)
{
    SCOPED(buffer_free) struct buffer scratch = {0};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_string_equal(function_name(names[i][0], &scratch), names[i][1]);
}

TEST(long_parameter_list_does_not_matter)
{
    SCOPED(buffer_free) struct buffer name = {0};
    SCOPED(buffer_free) struct buffer scratch = {0};

    buffer_append_text(&name, "_ZN4shop3addE");
    while (name.size < 100 * KIB)
        buffer_append_text(&name, "5Price");
    assert_string_equal(function_name(buffer_text(&name), &scratch), "shop::add");
}

/* f<P<P<...>, the same again>...>: each level doubles the length of the name. */
static void append_doubling_pack(struct buffer *name, int levels)
{
    buffer_append_text(name, "_Z1fIDp1PI");
    for (int i = 1; i < levels; i++)
        buffer_append_text(name, "S0_I");
    buffer_append_text(name, "iiE");
    for (int i = 1; i < levels; i++)
        buffer_printf(name, "S%c_E", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i]);
    buffer_append_text(name, "Evv");
}

TEST(names_that_would_explode_stay_mangled)
{
    SCOPED(buffer_free) struct buffer name = {0};
    SCOPED(buffer_free) struct buffer scratch = {0};
    const char *endless_binder = "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c";

    append_doubling_pack(&name, 2);
    assert_string_equal(function_name(buffer_text(&name), &scratch),
                        "f<(P<P<int, int>, P<int, int> >)...>");
    name.size = 0;
    append_doubling_pack(&name, 36);
    assert_string_equal(function_name(buffer_text(&name), &scratch), buffer_text(&name));
    assert_string_equal(function_name(endless_binder, &scratch), endless_binder);

    name.size = 0;
    buffer_append_text(&name, "_Z1fI");
    while (name.size < 4000)
        buffer_append_text(&name, "P");
    buffer_append_text(&name, "iEvv");
    assert_string_equal(function_name(buffer_text(&name), &scratch), buffer_text(&name));
}

TEST(damaged_names_give_bounded_text)
{
    SCOPED(buffer_free) struct buffer scratch = {0};
    struct random random = {2};

    for (int round = 0; round < 50000; round++) {
        AUTO_FREE char *name = xstrdup(names[round % ARRAY_SIZE(names)][0]);

        random_damage(&random, (uint8_t *)name, strlen(name), 2);
        const char *text = function_name(name, &scratch);
        assert_true(strlen(text) <= 16 * KIB);
        assert_true(*text || !*name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_read_as_in_the_source),
        cmocka_unit_test(long_parameter_list_does_not_matter),
        cmocka_unit_test(names_that_would_explode_stay_mangled),
        cmocka_unit_test(damaged_names_give_bounded_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
