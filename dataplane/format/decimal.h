// Decimal numbers of up to 55 digits, with up to 38 of them after the point. Sums are exact, so
// their order does not matter. Only a number with more places than that is rounded, as it is read.
#pragma once

#include "dataplane/format/text.h"

#define DECIMAL_DIGITS 55
#define DECIMAL_PLACES 38
// The most digits before the point in an input number. This leaves a sum room for fractions.
#define DECIMAL_WHOLE_DIGITS 40
#define DECIMAL_HIGH_BITS 56
#define DECIMAL_TEXT_MAX 64

// Keyed state is only aligned to 8.
typedef __int128 decimal_units __attribute__((aligned(8)));

// The value is (high * 2^128 + units) / 10^scale, so `high` is 0 whenever `units` is wide enough. A
// zeroed struct is the number 0.
struct decimal {
	decimal_units units;
	int64_t high;
	uint32_t scale;
	bool rounded; // this number, or one that was added to it, was rounded
};

enum decimal_status { DECIMAL_OK, DECIMAL_MALFORMED, DECIMAL_TOO_LONG };

struct decimal_parts {
	bool negative;
	struct weir_bytes digits; // with the point and any underscores among them
	int64_t count;            // of digits; 0 if the text does not start with a number
	int64_t places;           // digits after the point
	int64_t exponent;
	const uint8_t *end;
};

// The one grammar of numbers, in records and in job files: [+-]DIGITS[.DIGITS][e[+-]DIGITS], where
// one side of the point may be empty. Reads the longest such start of `text`. With `underscores`,
// those may follow the first digit, as in 1_000.
struct decimal_parts decimal_scan(struct weir_bytes text, bool underscores);

// The whole text must be a number, without underscores.
enum decimal_status decimal_parse(struct weir_bytes text, struct decimal *number);
// Says in `error` why `text` was not taken. Returns -1.
int decimal_refuse(struct weir_bytes text, enum decimal_status status, struct weir_error *error);

// A quick decimal_parse for nearly all numbers: those with no plus and no exponent that fit in 64
// bits. False for any other text.
static inline bool decimal_parse_short(struct weir_bytes text, int64_t *units, uint32_t *scale) {
	const uint8_t *at = text.data;
	const uint8_t *end = at + text.size;
	if (text.size == 0)
		return false;
	const bool negative = *at == '-';
	at += negative;
	const uint8_t *first = at;
	uint64_t value = 0;
	for (; at < end && is_digit(*at); at++)
		value = value * 10 + (*at - '0');
	*scale = 0;
	if (at == first)
		return false;
	if (at < end && *at == '.') {
		*scale = end - ++at;
		for (; at < end && is_digit(*at); at++)
			value = value * 10 + (*at - '0');
	}
	*units = (int64_t)(negative ? -value : value);
	while (end - first > 19 && (*first == '0' || *first == '.') && *scale <= DECIMAL_PLACES)
		first++;
	return at == end && end - first <= 19 && value <= INT64_MAX;
}

// The sum keeps the larger scale. False, with the sum unchanged, if it would not fit.
bool decimal_add(struct decimal *sum, const struct decimal *term);
// False for a number so small that rounding has left it fewer digits than a double has.
bool decimal_is_precise(const struct decimal *number);

// Writes plain digits, with `scale` of them after the point, and returns how many bytes.
size_t decimal_format(const struct decimal *number, char text[DECIMAL_TEXT_MAX]);
