#include "dataplane/format/decimal.h"

enum { WORD_BITS = 64, EXPONENT_MAX = 1 << 30 };

#define PRECISE_UNITS INT64_C(1000000000000000)

// An integer of 192 bits, in two's complement.
struct wide {
	unsigned __int128 low;
	uint64_t high;
};

static struct wide widen(const struct decimal *number) {
	return (struct wide){number->units, number->high - (number->units < 0)};
}

static void narrow(struct wide value, struct decimal *number) {
	number->units = (__int128)value.low;
	number->high = (int64_t)(value.high + (number->units < 0));
}

// The limit leaves enough spare bits that multiplying by ten, or adding, cannot wrap around.
static bool fits(struct wide value) {
	const int64_t limit = (INT64_C(1) << (DECIMAL_HIGH_BITS - 1)) - 1;
	return (int64_t)value.high < limit && (int64_t)value.high >= -limit;
}

static struct wide plus(struct wide a, struct wide b) {
	unsigned __int128 low = a.low + b.low;
	return (struct wide){low, a.high + b.high + (low < a.low)};
}

static struct wide negated(struct wide value) {
	return plus((struct wide){~value.low, ~value.high}, (struct wide){1});
}

static struct wide times_ten(struct wide value) {
	struct wide twice = plus(value, value);
	struct wide four_times = plus(twice, twice);
	return plus(twice, plus(four_times, four_times));
}

// Divides a value that is not negative, and returns the remainder.
static unsigned divide_by_ten(struct wide *value) {
	unsigned __int128 upper =
		(unsigned __int128)(value->high % 10) << WORD_BITS | value->low >> WORD_BITS;
	unsigned __int128 lower = upper % 10 << WORD_BITS | (uint64_t)value->low;
	*value = (struct wide){upper / 10 << WORD_BITS | lower / 10, value->high / 10};
	return lower % 10;
}

static bool scale_up(struct wide *value, int64_t places) {
	for (; places > 0 && (value->low != 0 || value->high != 0); places--) {
		*value = times_ten(*value);
		if (!fits(*value))
			return false;
	}
	return true;
}

static bool take_sign(const uint8_t **at, const uint8_t *end) {
	if (*at == end || (**at != '-' && **at != '+'))
		return false;
	return *(*at)++ == '-';
}

static const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end) {
	while (at < end && is_digit(*at))
		at++;
	return at;
}

// Returns the end of the exponent at `at`, which is `at` itself if there is none.
static const uint8_t *read_exponent(const uint8_t *at, const uint8_t *end, int64_t *exponent) {
	if (at == end || (*at != 'e' && *at != 'E'))
		return at;
	const uint8_t *digit = at + 1;
	const bool negative = take_sign(&digit, end);
	for (; digit < end && is_digit(*digit); at = ++digit)
		if (*exponent < EXPONENT_MAX)
			*exponent = *exponent * 10 + (*digit - '0');
	*exponent = negative ? -*exponent : *exponent;
	return at;
}

struct decimal_parts decimal_scan(struct weir_bytes text, bool underscores) {
	const uint8_t *first = text.data;
	const uint8_t *end = first + text.size;
	struct decimal_parts parts = {.negative = take_sign(&first, end)};
	const uint8_t *at = skip_digits(first, end);
	parts.count = at - first;
	for (bool fraction = false;
	     at < end && (*at == '.' ? !fraction : *at == '_' && underscores && parts.count > 0);) {
		fraction |= *at == '.';
		const uint8_t *group = at + 1;
		at = skip_digits(group, end);
		parts.count += at - group;
		parts.places += fraction ? at - group : 0;
	}
	parts.digits = (struct weir_bytes){first, at - first};
	parts.end = read_exponent(at, end, &parts.exponent);
	return parts;
}

// Reads the first `kept` digits, and uses the others to round half away from zero. Returns the
// number of significant digits that were kept.
static int64_t
read_digits(struct weir_bytes digits, int64_t kept, struct wide *value, bool *rounded) {
	int64_t significant = 0;
	uint64_t word = 0;
	bool up = false;
	const uint8_t *at = digits.data;
	for (int64_t index = 0; at < (const uint8_t *)digits.data + digits.size; at++) {
		if (*at == '.')
			continue;
		const unsigned digit = *at - '0';
		if (index >= kept) {
			up |= index == kept && digit >= 5;
			*rounded |= digit != 0;
		} else if ((significant += significant > 0 || digit > 0) <= 19) {
			value->low = word = word * 10 + digit;
		} else {
			*value = plus(times_ten(*value), (struct wide){digit});
		}
		index++;
	}
	*value = plus(*value, (struct wide){up});
	return significant;
}

__attribute__((flatten)) enum decimal_status
decimal_parse(struct weir_bytes text, struct decimal *number) {
	const struct decimal_parts parts = decimal_scan(text, false);
	if (parts.count == 0 || parts.end != (const uint8_t *)text.data + text.size)
		return DECIMAL_MALFORMED;
	int64_t scale = parts.places - parts.exponent;
	int64_t dropped = scale > DECIMAL_PLACES ? scale - DECIMAL_PLACES : 0;
	scale -= dropped;
	struct wide value = {0};
	*number = (struct decimal){.scale = scale < 0 ? 0 : scale};
	int64_t digits = read_digits(parts.digits, parts.count - dropped, &value, &number->rounded);
	if (digits > DECIMAL_DIGITS || (digits > 0 && digits - scale > DECIMAL_WHOLE_DIGITS))
		return DECIMAL_TOO_LONG;
	scale_up(&value, -scale);
	narrow(parts.negative ? negated(value) : value, number);
	return DECIMAL_OK;
}

int decimal_refuse(struct weir_bytes text, enum decimal_status status, struct weir_error *error) {
	if (status == DECIMAL_TOO_LONG) {
		return weir_fail(
			error, "'%.*s' needs more than %d digits before the point, or %d in all",
			EXCERPT(text), DECIMAL_WHOLE_DIGITS, DECIMAL_DIGITS);
	}
	return weir_fail(error, "'%.*s' is not a number", EXCERPT(text));
}

bool decimal_add(struct decimal *sum, const struct decimal *term) {
	const uint32_t scale = term->scale > sum->scale ? term->scale : sum->scale;
	struct wide a = widen(sum);
	struct wide b = widen(term);
	if (!scale_up(&a, scale - sum->scale) || !scale_up(&b, scale - term->scale) ||
	    !fits(plus(a, b)))
		return false;
	narrow(plus(a, b), sum);
	sum->scale = scale;
	sum->rounded |= term->rounded;
	return true;
}

bool decimal_is_precise(const struct decimal *number) {
	return !number->rounded || number->high != 0 || number->units >= PRECISE_UNITS ||
		number->units <= -PRECISE_UNITS;
}

size_t decimal_format(const struct decimal *number, char text[DECIMAL_TEXT_MAX]) {
	struct wide rest = widen(number);
	size_t size = 0;
	if ((int64_t)rest.high < 0) {
		rest = negated(rest);
		text[size++] = '-';
	}
	char reversed[DECIMAL_TEXT_MAX];
	size_t count = 0;
	while (rest.high > 0 || rest.low > UINT64_MAX)
		reversed[count++] = '0' + divide_by_ten(&rest);
	for (uint64_t word = rest.low; word > 0 || count <= number->scale; word /= 10)
		reversed[count++] = '0' + word % 10;
	while (count > 0) {
		if (count == number->scale)
			text[size++] = '.';
		text[size++] = reversed[--count];
	}
	return size;
}
