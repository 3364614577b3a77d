// The pipelines that read or write Kafka, on the broker that with_broker.sh has started.
#include "tests/support/shell.h"

TestSuite(kafka_matrix, .init = scratch_enter, .fini = scratch_leave);

static void need_postgres(void) {
	need_program("pg_ctlcluster");
}

SHELL_TEST(kafka_matrix, without_checkpoints, need_postgres())
SHELL_TEST(kafka_matrix, through_a_kill_and_a_rescale, need_postgres())
SHELL_TEST(kafka_matrix, through_a_rollback_to_an_unaligned_checkpoint, need_postgres())
SHELL_TEST(kafka_matrix, through_a_kill_and_a_rescale_in_rocksdb, need_postgres())
