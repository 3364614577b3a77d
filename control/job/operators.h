// The operators that every weir program has.
#pragma once

#include <weir.h>

extern const struct weir_operator *const builtin_operators[]; // ends with NULL

// The built-in operators and then a program's `own` (may be NULL), which are checked. To be freed.
const struct weir_operator **
operators_with(const struct weir_operator *const *own, struct weir_error *error);
// Whether a program has left a struct's `reserved` field, of `size` bytes, at zero.
bool reserved_is_clear(const void *const *reserved, size_t size);
