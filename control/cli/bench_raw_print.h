// How `weir bench raw` shows its results to people.
#pragma once

#include "control/base/text.h"

void raw_print_result(const json_t *result);

// One trial in a line.
struct text_line raw_trial_line(const json_t *result);
