#include "dataplane/format/decimal.h"

#include "dataplane/format/text.h"

enum { WORD_DIGITS = 18, EXPONENT_MAX = 9999 };

static bool scale_up(decimal_units *units, int64_t places) {
	__int128 scaled = *units;
	for (; places > 0 && scaled != 0; places--) {
		if (__builtin_mul_overflow(scaled, 10, &scaled))
			return false;
	}
	*units = scaled;
	return true;
}

static bool take_sign(const uint8_t **at, const uint8_t *end) {
	if (*at == end || (**at != '-' && **at != '+'))
		return false;
	return *(*at)++ == '-';
}

// Wraps around after WORD_DIGITS digits.
static const uint8_t *take_digits(const uint8_t *at, const uint8_t *end, uint64_t *word) {
	for (; at < end && is_digit(*at); at++)
		*word = *word * 10 + (*at - '0');
	return at;
}

static bool read_long_units(const uint8_t *at, const uint8_t *end, decimal_units *units) {
	__int128 value = 0;
	for (; at < end; at++) {
		if (*at == '.')
			continue;
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *at - '0', &value))
			return false;
	}
	*units = value;
	return true;
}

static bool read_exponent(const uint8_t *at, const uint8_t *end, int64_t *exponent) {
	if (*at != 'e' && *at != 'E')
		return false;
	at++;
	bool negative = take_sign(&at, end);
	uint64_t size = 0;
	if (at == end || take_digits(at, end, &size) != end)
		return false;
	if (end - at > WORD_DIGITS || size > EXPONENT_MAX)
		size = EXPONENT_MAX;
	*exponent = negative ? -(int64_t)size : (int64_t)size;
	return true;
}

enum decimal_status decimal_parse(struct weir_bytes text, struct decimal *number) {
	const uint8_t *first = text.data;
	const uint8_t *end = first + text.size;
	bool negative = take_sign(&first, end);
	uint64_t word = 0;
	const uint8_t *at = take_digits(first, end, &word);
	int64_t whole = at - first;
	int64_t scale = 0;
	if (at < end && *at == '.') {
		const uint8_t *fraction = at + 1;
		at = take_digits(fraction, end, &word);
		scale = at - fraction;
	}
	int64_t exponent = 0;
	if (whole + scale == 0 || (at < end && !read_exponent(at, end, &exponent)))
		return DECIMAL_MALFORMED;

	if (exponent == 0 && whole + scale <= WORD_DIGITS) { // nearly all
		number->units = negative ? -(int64_t)word : (int64_t)word;
		number->scale = scale;
		return DECIMAL_OK;
	}
	decimal_units units = word;
	if (whole + scale > WORD_DIGITS && !read_long_units(first, at, &units))
		return DECIMAL_TOO_LONG;
	scale -= exponent;
	if (scale > DECIMAL_DIGITS || !scale_up(&units, -scale))
		return DECIMAL_TOO_LONG;
	*number = (struct decimal){negative ? -units : units, scale < 0 ? 0 : scale};
	return DECIMAL_OK;
}

int decimal_refuse(struct weir_bytes text, enum decimal_status status, struct weir_error *error) {
	if (status == DECIMAL_TOO_LONG) {
		return weir_fail(
			error, "'%.*s' needs more than %d digits", EXCERPT(text), DECIMAL_DIGITS);
	}
	return weir_fail(error, "'%.*s' is not a number", EXCERPT(text));
}

bool decimal_add(struct decimal *sum, const struct decimal *term) {
	decimal_units units = term->units;
	if (term->scale > sum->scale) {
		if (!scale_up(&sum->units, term->scale - sum->scale))
			return false;
		sum->scale = term->scale;
	} else if (!scale_up(&units, sum->scale - term->scale)) {
		return false;
	}
	__int128 total = 0;
	if (__builtin_add_overflow(sum->units, units, &total))
		return false;
	sum->units = total;
	return true;
}

size_t decimal_format(const struct decimal *number, char text[DECIMAL_TEXT_MAX]) {
	unsigned __int128 rest = number->units;
	size_t size = 0;
	if (number->units < 0) {
		rest = -rest;
		text[size++] = '-';
	}
	char reversed[DECIMAL_TEXT_MAX];
	size_t count = 0;
	for (; rest > UINT64_MAX; rest /= 10)
		reversed[count++] = '0' + (int)(rest % 10);
	for (uint64_t word = rest; word > 0 || count <= number->scale; word /= 10)
		reversed[count++] = '0' + word % 10;
	while (count > 0) {
		if (count == number->scale)
			text[size++] = '.';
		text[size++] = reversed[--count];
	}
	return size;
}
