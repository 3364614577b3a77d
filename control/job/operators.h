// The operators that every weir program has.
#pragma once

#include <weir.h>

extern const struct weir_operator *const builtin_operators[]; // ends with NULL
