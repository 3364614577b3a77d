#include "control/job/operators.h"

const struct weir_operator *const builtin_operators[] = {
	NULL,
};
