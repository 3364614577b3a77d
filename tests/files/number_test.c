#include "dataplane/base/units.h"
#include "dataplane/format/decimal.h"
#include "dataplane/format/text.h"
#include "drivers/connectors/files/read/local_number.h"

#include <criterion/criterion.h>

static const char *sum_of(const char *a, const char *b) {
	static char text[DECIMAL_TEXT_MAX + 1];
	struct decimal sum;
	struct decimal term;
	enum decimal_status status = decimal_parse(text_of(a), &sum);
	if (status != DECIMAL_OK)
		return status == DECIMAL_MALFORMED ? "malformed" : "too long";
	cr_assert_eq(decimal_parse(text_of(b), &term), DECIMAL_OK, "%s", b);
	if (!decimal_add(&sum, &term))
		return "overflow";
	text[decimal_format(&sum, text)] = '\0';
	return text;
}

#define NINES "99999999999999999999999999999999999999"

Test(decimal, sums_are_exact_or_refused) {
	static const char *const cases[][3] = {
		{"0.1", "0.2", "0.3"},
		{"1.50", "2.5", "4.00"},
		{"-0.05", "+0.01", "-0.04"},
		{"-1", "1", "0"},
		{".5", "5.", "5.5"},
		{"1.5e3", "25E-3", "1500.025"},
		{"9007199254740993", "18446744073709551616", "18455751272964292609"},
		{"-" NINES, "0", "-" NINES},
		{"0." NINES, "0", "0." NINES},
		{"0000000000000000000000000000000000000000000007", "0e9999", "7"},
		{NINES, NINES, "199999999999999999999999999999999999998"},
		{"-" NINES, "-" NINES ".1", "-199999999999999999999999999999999999998.1"},
		{"-" NINES "9.5", NINES "9", "-0.5"},
		{"2500000.25", "5.551115123125783e-17", "2500000.25000000000000005551115123125783"},
		{"1", "1.25e-37", "1.00000000000000000000000000000000000013"},
		{"1", "-4.9e-324", "1.00000000000000000000000000000000000000"},
		{NINES, "1e-18", "overflow"},
		{"1e-18", "-" NINES, "overflow"},
		{NINES "999", "0", "too long"},
		{NINES "." NINES, "0", "too long"},
		{"1e40", "0", "too long"},
		{"1e18446744073709551617", "0", "too long"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_expect_str_eq(sum_of(cases[i][0], cases[i][1]), cases[i][2], "case %zu", i);
	static const char *const bad[] = {"",      "-",   ".",  "1e",   "e5",
	                                  "1.2.3", "NaN", "1 ", "0x10", "--1"};
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		cr_expect_str_eq(sum_of(bad[i], "0"), "malformed", "'%s'", bad[i]);
}

Test(decimal, spellings_are_cleaned_or_refused) {
	static const struct {
		const char *text;
		enum decimal_mark mark;
		const char *plain;
		const char *error;
	} cases[] = {
		{" 12.5 ", MARK_LIKELY_POINT, "12.5"},
		{"1.234", MARK_LIKELY_POINT, "1.234"},
		{"1,234.5", MARK_LIKELY_POINT, "1234.5"},
		{"1,234", MARK_POINT, "1234"},
		{"1,234", MARK_COMMA, "1.234"},
		{"1.234", MARK_COMMA, "1234"},
		{"\u22121\u00a0234,5", MARK_COMMA, "-1234.5"},
		{"1'234'567", MARK_UNKNOWN, "1234567"},
		{"0,125", MARK_UNKNOWN, "0.125"},
		{"1234.567", MARK_UNKNOWN, "1234.567"},
		{"1,234", MARK_LIKELY_POINT, .error = "two ways"},
		{"1.234", MARK_UNKNOWN, .error = "two ways"},
		{"12,5", MARK_POINT, .error = "decimal point"},
		{"12.5", MARK_COMMA, .error = "decimal comma"},
		{"1,23,456", MARK_POINT, .error = "not a number"},
		{"12 kg", MARK_POINT, .error = "not a number"},
		{"(12)", MARK_POINT, .error = "not a number"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct buffer rewritten = {0};
		struct weir_error error = {0};
		struct weir_bytes text = text_of(cases[i].text);
		int result = number_clean(&text, cases[i].mark, &rewritten, &error);
		if (result > 0)
			text = buffer_bytes(&rewritten);
		if (cases[i].plain != NULL)
			cr_expect(
				result >= 0 && bytes_equal(text, text_of(cases[i].plain)), "%zu",
				i);
		else
			cr_expect(
				result < 0 && strstr(error.text, cases[i].error) != NULL, "%zu", i);
		buffer_free(&rewritten);
	}
}

Test(utf8, only_well_formed_text_passes) {
	const char *good = "plain ASCII, \u00e9\u20ac\U0001f600\U0010ffff";
	cr_expect_eq(text_utf8_size(text_of(good)), strlen(good));
	static const char *const bad[] = {"a\x80",
	                                  "a\xc0\xaf",
	                                  "a\xe0\x9f\xbf",
	                                  "a\xed\xa0\x80",
	                                  "a\xf4\x90\x80\x80",
	                                  "a\xe2\x82",
	                                  "a\xe9 long enough"};
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		cr_expect_eq(text_utf8_size(text_of(bad[i])), 1, "%zu", i);
}
