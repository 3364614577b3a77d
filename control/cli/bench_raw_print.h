// How `weir bench raw` shows its results to people.
#pragma once

#include <jansson.h>

void raw_print_result(const json_t *result);

// One trial in a line.
struct raw_line {
	char text[256];
} raw_trial_line(const json_t *account);
