#include "tests/support/shell.h"

TestSuite(pipeline, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(
	pipeline, windowed_sums_from_kafka_reach_postgres_exactly_through_failures,
	need_program("kcat"), need_program("pg_ctlcluster"))
