#include "tests/support/shell.h"

#include <stdlib.h>
#include <string.h>

static void need_prompt_signals(void) {
	const char *sanitizer = getenv("SANITIZER");
	if (sanitizer != NULL && strcmp(sanitizer, "thread") == 0)
		cr_skip_test("ThreadSanitizer holds signals back while `open` blocks");
}

TestSuite(stops, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(stops, commands_are_served_while_conclude_blocks)
SHELL_TEST(stops, a_signal_ends_a_job_whose_close_blocks)
SHELL_TEST(stops, a_stop_without_checkpoints_leaves_nothing)
SHELL_TEST(stops, a_stop_does_not_break_off_the_last_commit)
SHELL_TEST(stops, a_savepoint_moves_to_more_nodes_and_tasks)
SHELL_TEST(stops, a_plain_stop_lets_the_job_be_rescaled)
SHELL_TEST(stops, a_savepoint_that_a_failure_overtakes_says_so)
SHELL_TEST(stops, a_stop_whose_checkpoint_fails_says_so)
SHELL_TEST(stops, a_savepoint_behind_a_stop_says_so)
SHELL_TEST(stops, a_second_signal_reaches_local_nodes)
SHELL_TEST(stops, a_stop_before_the_start_has_the_status_of_any_stop, need_prompt_signals())
