// Operators that plant faults in a simulated job:
//   explode  emits each record `copies` times
//   linger   passes records on; task `task` takes `snapshot` for each snapshot, and stops for
//            `pause` from just before each multiple of `every`
//   dawdle   a source whose task `task` blocks its worker for `block` in each call
#pragma once

#include <weir.h>

extern const struct weir_operator *const fault_operators[];
