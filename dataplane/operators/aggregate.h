// `count` and `sum`: one total for each key, emitted as decimal text when a window or the input
// ends.
#pragma once

#include <weir.h>

extern const struct weir_operator count_operator;
extern const struct weir_operator sum_operator;
