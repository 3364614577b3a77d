// Exactly once for files, with support/connector_probe.c in the place of the runtime.
#include "tests/support/shell.h"

TestSuite(file_restore, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(file_restore, rows_appear_only_once_committed)
SHELL_TEST(file_restore, a_restore_commits_its_checkpoint_and_drops_what_came_after)
SHELL_TEST(file_restore, after_a_rescale_one_task_commits_for_several)
SHELL_TEST(file_restore, a_restore_that_would_repeat_or_lose_output_is_refused)
SHELL_TEST(file_restore, a_savepoint_goes_on_in_another_folder)
SHELL_TEST(file_restore, reading_resumes_exactly_while_the_parallelism_changes)
