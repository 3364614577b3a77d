#include "tests/support/shell.h"

TestSuite(write_file, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(write_file, bytes_pass_unchanged)
SHELL_TEST(write_file, a_pipe_between_nodes_carries_bytes_until_its_reader_leaves)
SHELL_TEST(write_file, a_slow_pipe_is_passed_on_at_once)
SHELL_TEST(write_file, the_results_of_another_run_are_left_alone)
SHELL_TEST(write_file, a_failed_job_leaves_nothing)
SHELL_TEST(write_file, a_full_disk_fails_the_job, need_own_mounts())
