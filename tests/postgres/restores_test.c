#include "tests/support/shell.h"

TestSuite(postgres_restores, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(
	postgres_restores, restores_and_outages_neither_repeat_nor_drop_rows,
	need_program("pg_ctlcluster"))
SHELL_TEST(postgres_restores, a_missing_marker_never_repeats_rows, need_program("pg_ctlcluster"))
SHELL_TEST(postgres_restores, a_bad_row_does_not_cost_the_state, need_program("pg_ctlcluster"))
