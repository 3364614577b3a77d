// Diagnosis and `weir top`, with real processes.
#include "tests/support/shell.h"

TestSuite(diagnose, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(diagnose, names_a_slow_stage_behind_two_victims_and_says_so_at_the_end)
SHELL_TEST(diagnose, names_a_sink_that_nobody_reads)
SHELL_TEST(diagnose, tells_a_lossy_path_from_a_narrow_one, need_root())
SHELL_TEST(diagnose, top_pages_through_4096_channels_of_a_healthy_job, need_program("tmux"))
