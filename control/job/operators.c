#include "control/job/operators.h"

#include "dataplane/operators/aggregate.h"
#include "dataplane/operators/synthetic.h"
#include "drivers/connectors/files/files.h"
#include "drivers/connectors/kafka/kafka.h"
#include "drivers/connectors/postgres/postgres.h"
#include "drivers/endpoint/endpoint.h"

const struct weir_operator *const builtin_operators[] = {
	&count_operator,
	&discard_operator,
	&from_program_operator,
	&generate_operator,
	&read_file_operator,
	&read_kafka_operator,
	&sum_operator,
	&throttle_operator,
	&to_program_operator,
	&verify_operator,
	&write_file_operator,
	&write_kafka_operator,
	&write_postgres_operator,
	NULL,
};
