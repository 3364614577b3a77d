// The operators for trying and measuring a job without real data.
#pragma once

#include <weir.h>

extern const struct weir_operator generate_operator; // its stage's data is a struct pattern
extern const struct weir_operator verify_operator;
extern const struct weir_operator discard_operator;
extern const struct weir_operator throttle_operator;
