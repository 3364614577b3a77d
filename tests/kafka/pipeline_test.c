#include "tests/support/servers.h"

TestSuite(pipeline, .init = scratch_enter, .fini = scratch_leave);

Test(pipeline, windowed_sums_from_kafka_reach_postgres_exactly_through_failures) {
	need_program("kcat");
	need_program("pg_ctlcluster");
	script_passes("kafka/pipeline", "totals_survive 1 6");
}
