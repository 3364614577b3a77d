// Real jobs with their state in RocksDB.
#include "tests/support/shell.h"

TestSuite(state_jobs, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(state_jobs, state_of_four_times_the_limit_stays_within_it)
SHELL_TEST(state_jobs, kills_rescales_and_changes_of_backend_keep_counts_exact)
SHELL_TEST(state_jobs, checkpoints_share_files_even_across_a_restart_and_prune_the_rest)
SHELL_TEST(state_jobs, windows_add_up_through_kills)
SHELL_TEST(state_jobs, windowed_sums_outgrow_memory_and_survive_kills_and_rescales)
SHELL_TEST(state_jobs, a_full_disk_is_named, need_own_mounts())
SHELL_TEST(state_jobs, bad_settings_are_named)
