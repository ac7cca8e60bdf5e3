/* The names that the compiler and the runtime generate, as they are displayed. */
#include "profile/symbols/source_names.h"

#include <criterion/criterion.h>

static void expect(void (*add)(struct text *, const char *), const char *name, const char *expected)
{
    struct text shown = {0};
    text_add(&shown, "> ");
    add(&shown, name);
    cr_expect_str_eq(text_string(&shown) + 2, expected ? expected : name);
    text_free(&shown);
}

Test(source_names, generated_methods_read_as_in_the_source)
{
    static const char *const names[][2] = {
        {"Shop!Cart.<Save>d__3.MoveNext", "Shop!Cart.Save"},
        {"Shop!Cache.<Get>d__1<T>.MoveNext", "Shop!Cache.Get<T>"},
        {"Shop!Cart.<>c.<Save>b__3_0", "Shop!Cart.Save.lambda#1"},
        {"Shop!Cart.<Save>b__3_11", "Shop!Cart.Save.lambda#12"},
        {"Shop!Cart.<>c__DisplayClass3_0<System.Int32>.<Save>b__1",
         "Shop!Cart.Save.lambda#2<System.Int32>"},
        {"Shop!Cart.<>c.<<Save>b__3_0>d.MoveNext", "Shop!Cart.Save.lambda#1"},
        {"Shop!Cart.<>c.<.ctor>b__0_0", "Shop!Cart..ctor.lambda#1"},
        {"Shop!Cart.<Save>g__Check|3_1", "Shop!Cart.Save.Check"},
        {"Shop!Cart.<Save>g__Check|3_1<System!Int32>", "Shop!Cart.Save.Check<System!Int32>"},
        {"Shop!Cart.<<Save>g__Check|3_1>d.MoveNext", "Shop!Cart.Save.Check"},
        {"Shop!Cart.<Shop-ICart-Save>d__2.MoveNext", "Shop!Cart.Shop.ICart.Save"},
        {"Program.<Main>$", "Program.Main"},
        {"Program.<<Main>$>d__0.MoveNext", "Program.Main"},
        {"Program.<>c.<<<Main>$>b__0_2>d.MoveNext", "Program.Main.lambda#3"},
        {"Program.<<Main>$>g__Work|0_0", "Program.Main.Work"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect(source_name_add, names[i][0], names[i][1]);
}

Test(source_names, other_names_are_kept)
{
    static const char *const names[] = {
        "",
        "Shop!Cart.Save(int)",
        "Shop!Cart.<Items>d__2.System.IDisposable.Dispose",
        "Shop!Cart.<>c..cctor",
        "Shop!Box<Shop.Cart.<Save>d__3>.MoveNext",
        "[compiling Shop!Cart.<Save>d__3.MoveNext]",
        "cls:Shop.Cart.<Save>d__3",
        "cls:Shop.Cart.<>c__DisplayClass3_0",
        "<PrivateImplementationDetails>.ComputeStringHash",
        "std::operator<<",
        "A.<",
        "A.<>",
        "A.<<<<<<<<<<B>d>d>d>d>d>d>d>d>d>d.MoveNext",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect(source_name_add, names[i], NULL);
}

Test(source_names, a_type_has_one_spelling)
{
    static const char *const names[][2] = {
        {"System.Int32[,][]", "System.Int32[,][]"},
        {"Shop.Cart+<>c__DisplayClass3_0", "Shop.Cart.<>c__DisplayClass3_0"},
        {"Shop.Map`2+Entry[System.String,Shop.List`1[System.Byte[]]][]",
         "Shop.Map.Entry<System.String, Shop.List<System.Byte[]>>[]"},
        {"Shop.List`1[System.In", "Shop.List<System.In"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        expect(source_name_add_type, names[i][0], names[i][1]);
        expect(source_name_add_type, names[i][1], NULL);
    }
}
