#include "tests/support/shell.h"

TestSuite(postgres_failover, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(
	postgres_failover, a_failover_is_ridden_through_if_no_row_is_lost,
	need_program("pg_ctlcluster"))
SHELL_TEST(
	postgres_failover, a_failover_that_loses_rows_fails_the_job, need_program("pg_ctlcluster"))
