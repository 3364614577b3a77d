#include "control/job/quantity.h"

#include "control/job/value.h"
#include "dataplane/base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS_MAX = 64, EXPONENT_MAX = 400 };

struct unit {
	uint64_t factor;
	const char *names[9];
};

static const struct unit counts[] = {{1000, {"k"}}, {1000000, {"M"}}, {1000000000, {"G"}}, {0}};

// Powers of 1024 however they are spelled, as in Flink and DPDK.
static const struct unit sizes[] = {
	{MIB, {"MiB", "mb", "m", "mi", "mebibytes"}},
	{KIB, {"KiB", "kb", "k", "ki", "kibibytes"}},
	{GIB, {"GiB", "gb", "g", "gi", "gibibytes"}},
	{KIB * GIB, {"TiB", "tb", "t", "ti", "tebibytes"}},
	{1, {"B", "byte", "bytes"}},
	{0},
};

static const struct unit durations[] = {
	{SECOND, {"s", "sec", "secs", "second", "seconds"}},
	{MILLISECOND, {"ms", "msec", "milli", "millis", "millisecond", "milliseconds"}},
	// The micro sign and the Greek letter look alike.
	{MICROSECOND,
         {"us", "\u00b5s", "\u03bcs", "usec", "micro", "micros", "microsecond", "microseconds"}},
	{1, {"ns", "nano", "nanos", "nanosecond", "nanoseconds"}},
	{60 * SECOND, {"min", "m", "mins", "minute", "minutes"}},
	{3600 * SECOND, {"h", "hr", "hour", "hours"}},
	{86400 * SECOND, {"d", "day", "days"}},
	{0},
};

// Digits and the power of ten stay apart until the unit is known, so that 1.1k is exactly 1100.
struct decimal {
	long double digits;
	long exponent;
};

// Returns where the number ends, or NULL if there is none.
static const char *scan_decimal(const char *at, struct decimal *decimal) {
	bool negative = *at == '-';
	at += negative || *at == '+';
	int count = 0;
	for (bool fraction = false; count <= DIGITS_MAX; at++) {
		if (isdigit((uint8_t)*at)) {
			decimal->digits = decimal->digits * 10 + (*at - '0');
			decimal->exponent -= fraction;
			count++;
		} else if (*at == '.' && !fraction) {
			fraction = true;
		} else if (*at != '_' || count == 0) {
			break;
		}
	}
	if (count == 0 || count > DIGITS_MAX)
		return NULL;
	if (negative)
		decimal->digits = -decimal->digits;
	if (tolower((uint8_t)*at) != 'e' ||
	    !isdigit((uint8_t)at[1 + (at[1] == '-' || at[1] == '+')]))
		return at;
	char *end = NULL;
	long exponent = strtol(at + 1, &end, 10);
	if (exponent < -EXPONENT_MAX || exponent > EXPONENT_MAX)
		return NULL;
	decimal->exponent += exponent;
	return end;
}

static int apply_unit(
	enum weir_option_type type, const char *name, struct decimal *decimal,
	struct weir_error *error) {
	if (type == WEIR_NUMBER && strcmp(name, "%") == 0) {
		decimal->exponent -= 2;
		return 0;
	}
	struct nearest nearest = {.typed = name};
	const struct unit *unit = type == WEIR_SIZE ? sizes : counts;
	for (unit = type == WEIR_DURATION ? durations : unit; unit->factor > 0; unit++) {
		for (const char *const *known = unit->names; *known != NULL; known++) {
			if (strcasecmp(*known, name) == 0) {
				decimal->digits *= (long double)unit->factor;
				return 0;
			}
			nearest_offer(&nearest, *known);
		}
	}
	return reject_unknown(error, "unit", &nearest);
}

int quantity_parse(
	enum weir_option_type type, const char *text, long double *amount,
	struct weir_error *error) {
	const char *kind = type == WEIR_SIZE ? "a size, such as 64 MiB" : "a number";
	if (type == WEIR_DURATION)
		kind = "a duration, such as 200ms";
	struct decimal decimal = {0};
	const char *unit = scan_decimal(text + strspn(text, " "), &decimal);
	if (unit != NULL && *unit == ',')
		return weir_reject(
			error, "the comma in \"%.64s\" is ambiguous: write 1.5 or 1_500", text);
	if (unit == NULL || strpbrk(unit, "0123456789") != NULL)
		return weir_reject(error, "\"%.64s\" is not %s", text, kind);
	unit += strspn(unit, " ");
	if (*unit == '\0' && type == WEIR_DURATION && decimal.digits != 0)
		return weir_reject(
			error, "%.64s needs a unit, such as %.64sms or %.64ss", text, text, text);
	if (*unit != '\0' && apply_unit(type, unit, &decimal, error) < 0)
		return -1;
	long double power = powl(10, (long double)labs(decimal.exponent));
	*amount = decimal.exponent < 0 ? decimal.digits / power : decimal.digits * power;
	return 0;
}
