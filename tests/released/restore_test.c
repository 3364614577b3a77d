// Checkpoints that a released weir wrote.
#include "tests/support/shell.h"

TestSuite(released, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(released, a_chain_of_changes_restores)
SHELL_TEST(released, the_history_of_an_old_checkpoint_is_kept)
SHELL_TEST(released, new_checkpoints_follow_an_old_one)
SHELL_TEST(released, rocksdb_restores, need_rocksdb())
SHELL_TEST(released, a_savepoint_restores_at_another_parallelism)
SHELL_TEST(released, a_finished_job_stays_finished)
SHELL_TEST(released, an_open_window_keeps_its_totals)
SHELL_TEST(released, records_in_flight_are_replayed)
SHELL_TEST(released, pending_drafts_are_committed)
SHELL_TEST(released, generated_records_go_on)
SHELL_TEST(released, a_run_keeps_its_input_rules)
SHELL_TEST(released, starting_over_takes_the_current_input_rules)
