#include "unit.h"

#include <endian.h>
#include <iconv.h>

#include "record/utf8.h"

TEST(every_character_is_encoded_as_glibc_does)
{
    iconv_t reference = iconv_open("UTF-8", "UCS-4");
    assert_true(reference != (iconv_t)-1);
    for (uint32_t point = 0; point < 0x110000; point += point == 0xd7ff ? 0x801 : 1) {
        uint32_t wide = htobe32(point);
        char ours[KT_LONGEST_UTF8], theirs[KT_LONGEST_UTF8], *from = (char *)&wide, *to = theirs;
        assert_int_equal(
            iconv(reference, &from, &(size_t){sizeof wide}, &to, &(size_t){sizeof theirs}), 0);
        assert_int_equal(kt_put_utf8(point, ours), to - theirs);
        assert_memory_equal(ours, theirs, (size_t)(to - theirs));
    }
    iconv_close(reference);
}

TEST(what_is_no_character_is_a_question_mark)
{
    char out[KT_LONGEST_UTF8];
    assert_int_equal(kt_put_utf8(0x110000, out), 1);
    assert_int_equal(*out, '?');
}

RUN_TESTS(cmocka_unit_test(every_character_is_encoded_as_glibc_does),
          cmocka_unit_test(what_is_no_character_is_a_question_mark))
