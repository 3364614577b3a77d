// Files under real checkpoints, kills and nodes.
#include "tests/support/shell.h"

TestSuite(file_jobs, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(file_jobs, a_copy_survives_kills)
SHELL_TEST(file_jobs, sums_survive_kills_while_they_are_emitted)
SHELL_TEST(file_jobs, a_savepoint_takes_new_tasks_and_a_new_folder_but_no_changed_input)
SHELL_TEST(file_jobs, nodes_share_files_or_read_their_own)
