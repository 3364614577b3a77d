// A number and its unit: 1_000_000, 1e6, 10M, 90%, 1.5 GiB, 200 ms. The locale plays no part.
#pragma once

#include <weir.h>

// `type` is WEIR_INTEGER, WEIR_NUMBER, WEIR_SIZE (giving bytes) or WEIR_DURATION (nanoseconds).
int quantity_parse(
	enum weir_option_type type, const char *text, long double *amount,
	struct weir_error *error);
