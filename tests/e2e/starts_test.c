#include "tests/support/shell.h"

#include <unistd.h>

static void need_fuse(void) {
	need_program("bindfs");
	if (access("/dev/fuse", R_OK | W_OK) < 0)
		cr_skip_test("needs /dev/fuse");
}

TestSuite(starts, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(starts, a_refused_start_changes_nothing)
SHELL_TEST(starts, a_fresh_start_that_fails_to_open_leaves_a_running_job_alone)
SHELL_TEST(starts, a_finished_job_must_still_have_its_output)
SHELL_TEST(starts, totals_of_an_endless_source_need_a_window)
SHELL_TEST(starts, check_finds_inputs_whose_columns_differ)
SHELL_TEST(starts, checkpoints_are_closed_to_other_users)
SHELL_TEST(starts, bad_records_are_closed_to_other_users)
SHELL_TEST(starts, a_node_that_looked_too_early_finds_the_log, need_own_mounts(), need_fuse())
SHELL_TEST(starts, runs_with_a_read_only_tmp, need_own_mounts())
