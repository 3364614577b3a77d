#include "control/job/operators.h"

#include "dataplane/operators/synthetic.h"

const struct weir_operator *const builtin_operators[] = {
	&discard_operator, &generate_operator, &throttle_operator, &verify_operator, NULL,
};
