// Every kind of source into every operator into every kind of sink, against awk's result.
#include "tests/support/shell.h"

TestSuite(matrix, .init = scratch_enter, .fini = scratch_leave);

static void need_postgres(void) {
	need_program("pg_ctlcluster");
}

SHELL_TEST(matrix, without_checkpoints_on_one_node, need_postgres())
SHELL_TEST(matrix, without_checkpoints_on_two_nodes, need_postgres())
SHELL_TEST(matrix, without_checkpoints_in_rocksdb, need_postgres(), need_rocksdb())
SHELL_TEST(matrix, through_a_kill_and_a_rescale, need_postgres())
SHELL_TEST(matrix, through_a_stop_and_a_rescale, need_postgres())
SHELL_TEST(matrix, through_a_rollback_to_an_unaligned_checkpoint, need_postgres())
SHELL_TEST(matrix, through_a_kill_and_a_rescale_in_rocksdb, need_postgres(), need_rocksdb())
SHELL_TEST(matrix, with_pipes, need_postgres())
SHELL_TEST(matrix, check_refuses_what_cannot_run)
SHELL_TEST(matrix, many_records_from_a_program_are_counted_exactly)
