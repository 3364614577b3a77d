#include "control/base/human.h"
#include "control/base/text.h"
#include "dataplane/base/units.h"

#include <criterion/criterion.h>
#include <string.h>

Test(text, escaping_leaves_nothing_for_a_terminal_to_obey) {
	cr_assert_str_eq(ESCAPED("Z\u00fcrich \U0001f30a"), "Z\u00fcrich \U0001f30a");
	cr_assert_str_eq(ESCAPED("\033[2J\r\n\t\x7f"), "\\x1b[2J\\x0d\\n\\t\\x7f");
	cr_assert_str_eq(ESCAPED("\xc2\x9b \xe2\x80\xa8"), "\\u009b \\u2028");
	cr_assert_str_eq(
		ESCAPED("\xc0\x9b\xed\xa0\x80\xe2\x82"), "\\xc0\\x9b\\xed\\xa0\\x80\\xe2\\x82");
	cr_assert_str_eq(ESCAPED("op:\u00a0sum"), "op:\\u00a0sum");
	char small[4];
	cr_assert_str_eq(text_escape(small, sizeof(small), "ab\u00fc"), "ab");
}

Test(text, any_bytes_make_a_json_string_and_valid_ones_are_kept) {
	for (unsigned pair = 0; pair < 65536; pair++) {
		const char bytes[] = {(char)(pair >> 8), (char)pair, '\x80', '\x80'};
		for (size_t size = 0; size <= sizeof(bytes); size++) {
			json_t *made = json_from_bytes(bytes, size);
			json_t *valid = json_stringn(bytes, size);
			if (made == NULL || (valid != NULL && !json_equal(made, valid)))
				cr_assert_fail("%04x, %zu bytes", pair, size);
			json_decref(made);
			json_decref(valid);
		}
	}
}

Test(text, figures_have_three_digits) {
	cr_assert_str_eq(human_size(0).text, "0 B");
	cr_assert_str_eq(human_size(1536 * MIB).text, "1.5 GiB");
	cr_assert_str_eq(human_size(MIB - 1).text, "1 MiB");
	cr_assert_str_eq(human_duration(20 * MILLISECOND).text, "20 ms");
	cr_assert_str_eq(human_duration(90 * SECOND).text, "1.5 min");
	cr_assert_str_eq(human_count(999999).text, "1 M");
	cr_assert_str_eq(human_rate(12345678).text, "12.3 M/s");
	cr_assert_str_eq(human_bit_rate(97.14e9).text, "97.1 Gb/s");
	cr_assert_str_eq(human_many(1, "record").text, "1 record");
	cr_assert_str_eq(human_many(1001, "record").text, "1,001 records");
	cr_assert_str_eq(human_exact(UINT64_MAX).text, "18,446,744,073,709,551,615");
}
