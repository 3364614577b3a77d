// Exact decimal numbers of up to 38 digits. Nothing is ever rounded.
#pragma once

#include <weir.h>

#define DECIMAL_DIGITS 38
#define DECIMAL_TEXT_MAX 48

// Keyed state is only aligned to 8.
typedef __int128 decimal_units __attribute__((aligned(8)));

// units / 10^scale. All zero bytes are the number 0.
struct decimal {
	decimal_units units;
	uint32_t scale;
};

enum decimal_status { DECIMAL_OK, DECIMAL_MALFORMED, DECIMAL_TOO_LONG };

// Takes [+-]DIGITS[.DIGITS][e[+-]DIGITS] and nothing else; one side of the point may be empty.
enum decimal_status decimal_parse(struct weir_bytes text, struct decimal *number);
// Says in `error` why `text` was not taken. Returns -1.
int decimal_refuse(struct weir_bytes text, enum decimal_status status, struct weir_error *error);

// The sum keeps the larger scale. False, with the sum's value unchanged, if it would not fit.
bool decimal_add(struct decimal *sum, const struct decimal *term);

// Writes plain digits, with `scale` of them after the point, and returns how many bytes.
size_t decimal_format(const struct decimal *number, char text[DECIMAL_TEXT_MAX]);
