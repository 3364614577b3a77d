#include "control/job/operators.h"

#include "dataplane/operators/aggregate.h"
#include "dataplane/operators/synthetic.h"
#include "drivers/connectors/files/files.h"

const struct weir_operator *const builtin_operators[] = {
	&count_operator,     &discard_operator,    &generate_operator,
	&read_file_operator, &sum_operator,        &throttle_operator,
	&verify_operator,    &write_file_operator, NULL,
};
