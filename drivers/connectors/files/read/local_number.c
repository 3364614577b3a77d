#include "drivers/connectors/files/read/local_number.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/format/decimal.h"
#include "dataplane/format/text.h"

enum { NUMBER_MAX = 128, GROUP_DIGITS = 3 };

static bool take_prefix(struct weir_bytes *text, const char *prefix) {
	size_t size = strlen(prefix);
	return text->size >= size && memcmp(text->data, prefix, size) == 0 &&
		bytes_take(text, size) != NULL;
}

static bool take_separator(struct weir_bytes *text, bool comma_marks) {
	static const char *const separators[] = {" ", "'", "\u00a0", "\u2019", "\u202f"};
	for (size_t i = 0; i < COUNT_OF(separators); i++) {
		if (take_prefix(text, separators[i]))
			return true;
	}
	return take_prefix(text, comma_marks ? "." : ",");
}

static size_t copy_digits(struct weir_bytes *text, char **to) {
	size_t count = 0;
	for (; text->size > 0 && is_digit(*(const uint8_t *)text->data); count++)
		*(*to)++ = *bytes_take(text, 1);
	return count;
}

// Drops the thousands separators, if they are in their places, and makes the mark a point.
static enum decimal_status
respell(struct weir_bytes text, bool comma_marks, char plain[NUMBER_MAX], size_t *size) {
	if (text.size > NUMBER_MAX)
		return DECIMAL_MALFORMED;
	char *to = plain;
	if (take_prefix(&text, "-") || take_prefix(&text, "\u2212"))
		*to++ = '-';
	else if (take_prefix(&text, "+"))
		*to++ = '+';
	const char *first = to;
	size_t leading = copy_digits(&text, &to);
	while (take_separator(&text, comma_marks)) {
		if (leading == 0 || leading > GROUP_DIGITS || *first == '0' ||
		    copy_digits(&text, &to) != GROUP_DIGITS)
			return DECIMAL_MALFORMED;
	}
	if (take_prefix(&text, comma_marks ? "," : "."))
		*to++ = '.';
	memcpy(to, text.data, text.size);
	*size = to - plain + text.size;
	const struct weir_bytes number = {plain, *size};
	if (decimal_parse_short(number, &(int64_t){0}, &(uint32_t){0}))
		return DECIMAL_OK;
	return decimal_parse(number, &(struct decimal){0});
}

static bool reads_with(struct weir_bytes text, bool comma_marks) {
	char plain[NUMBER_MAX];
	size_t size = 0;
	return respell(text, comma_marks, plain, &size) != DECIMAL_MALFORMED;
}

static bool holds(struct weir_bytes text, char byte) {
	return memchr(text.data, byte, text.size) != NULL;
}

bool number_is_readable(struct weir_bytes text) {
	text = text_trim(text);
	return reads_with(text, true) || reads_with(text, false);
}

enum decimal_mark number_mark(struct weir_bytes text) {
	text = text_trim(text);
	bool with_comma = reads_with(text, true);
	if (with_comma == reads_with(text, false))
		return MARK_UNKNOWN;
	return with_comma ? MARK_COMMA : MARK_POINT;
}

static bool is_ambiguous(struct weir_bytes text) {
	return (holds(text, ',') || holds(text, '.')) && reads_with(text, true) &&
		reads_with(text, false);
}

static int
rewrite(struct weir_bytes text, enum decimal_mark mark, struct buffer *rewritten,
        struct weir_error *error) {
	if ((mark == MARK_UNKNOWN || mark == MARK_LIKELY_POINT) && is_ambiguous(text)) {
		weir_fail(
			error, "'%.*s' can be read in two ways; set 'decimal' to point or comma",
			EXCERPT(text));
		return NUMBER_UNDECIDED;
	}
	bool comma_marks = (mark == MARK_UNKNOWN ? number_mark(text) : mark) == MARK_COMMA;
	char plain[NUMBER_MAX];
	size_t size = 0;
	enum decimal_status status = respell(text, comma_marks, plain, &size);
	if (status == DECIMAL_MALFORMED && reads_with(text, !comma_marks)) {
		weir_fail(
			error, "'%.*s' is not a number with a decimal %s; 'decimal' sets the mark",
			EXCERPT(text), comma_marks ? "comma" : "point");
		// If the point was only presumed, earlier values may have been misread.
		return mark == MARK_LIKELY_POINT ? NUMBER_UNDECIDED : -1;
	}
	if (status != DECIMAL_OK)
		return decimal_refuse(text, status, error);
	buffer_append(rewritten, plain, size);
	return rewritten->failed ? error_no_memory(error) : 1;
}

int number_clean(
	struct weir_bytes *text, enum decimal_mark mark, struct buffer *rewritten,
	struct weir_error *error) {
	*text = text_trim(*text);
	if (text->size == 0)
		return 0;
	bool point_marks = mark == MARK_POINT || mark == MARK_LIKELY_POINT;
	if (point_marks || !holds(*text, '.')) {
		if (decimal_parse_short(*text, &(int64_t){0}, &(uint32_t){0}))
			return 0;
		enum decimal_status status = decimal_parse(*text, &(struct decimal){0});
		if (status != DECIMAL_MALFORMED)
			return status == DECIMAL_OK ? 0 : decimal_refuse(*text, status, error);
	}
	return rewrite(*text, mark, rewritten, error);
}
