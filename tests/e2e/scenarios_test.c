// Each test is a shell function in the script that is named after its suite.
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void need_prompt_signals(void) {
	const char *sanitizer = getenv("SANITIZER");
	if (sanitizer != NULL && strcmp(sanitizer, "thread") == 0)
		cr_skip_test("ThreadSanitizer holds signals back while `open` blocks");
}

static void need_fuse(void) {
	need_program("bindfs");
	if (access("/dev/fuse", R_OK | W_OK) < 0)
		cr_skip_test("needs /dev/fuse");
}

#define SCENARIOS(suite) ". \"$SOURCE/tests/e2e/" #suite ".sh\"\n"

#define IN_MOUNT_NAMESPACE(suite, name) \
	"BASH_ENV=$SOURCE/tests/support/functions.sh unshare --mount bash -c '" SCENARIOS( \
		suite) #name "'"

#define PLAY(suite, name, script, needs) \
	Test(suite, name) { \
		needs; \
		expect_success("%s%s", SCENARIOS(suite), script); \
	}
#define ANYONE(suite, name) PLAY(suite, name, #name, )
#define AS_ROOT(suite, name) PLAY(suite, name, #name, need_root())

TestSuite(jobs, .init = scratch_enter, .fini = scratch_leave);
TestSuite(recovery, .init = scratch_enter, .fini = scratch_leave);
TestSuite(starts, .init = scratch_enter, .fini = scratch_leave);
TestSuite(stops, .init = scratch_enter, .fini = scratch_leave);

// clang-format off
ANYONE(jobs, the_demo_reports_rate_and_buffers)
ANYONE(jobs, every_exchange_carries_every_size)
ANYONE(jobs, empty_records_pass_between_nodes)
AS_ROOT(jobs, a_large_file_is_counted_through_loss)
AS_ROOT(jobs, a_narrow_path_is_named)
AS_ROOT(jobs, a_narrow_veth_is_named)
ANYONE(jobs, ping_checks_every_pair)
ANYONE(jobs, a_dead_peer_fails_the_job)
ANYONE(jobs, a_different_job_is_refused_on_both_sides)
ANYONE(jobs, a_node_without_its_input_tells_the_others)
ANYONE(jobs, a_local_node_that_cannot_set_up_is_the_cause_for_all)
ANYONE(jobs, a_node_without_its_storage_tells_the_others)
ANYONE(jobs, closed_descriptors_are_not_reused)
ANYONE(jobs, the_later_of_two_runs_adds_nothing_to_a_folder)
ANYONE(jobs, a_wrong_key_is_named_on_both_sides)
AS_ROOT(jobs, a_full_disk_on_one_node_ends_them_all)
ANYONE(jobs, check_shows_the_plan)
ANYONE(jobs, the_benchmark_runs_on_each_device)
PLAY(jobs, flights_add_up_everywhere, "flights_add_up_everywhere",
	(need_root(), need_data("flights-airport.csv")))
PLAY(jobs, eight_nodes_on_af_packet, "eight_nodes_shuffle_through_heavy_loss af_packet", need_root())
PLAY(jobs, eight_nodes_on_kernel, "eight_nodes_shuffle_through_heavy_loss kernel", need_root())
PLAY(jobs, wireshark_reads_the_wire, "wireshark_reads_the_wire", (need_root(), need_program("tshark")))
PLAY(jobs, mpirun_starts_the_nodes, "mpirun_starts_a_node_for_each_rank", need_program("mpirun"))

ANYONE(recovery, a_node_without_its_input_does_not_end_a_recovery)
ANYONE(recovery, a_killed_local_node_is_no_stop)
AS_ROOT(recovery, a_paused_node_is_fenced)
ANYONE(recovery, a_second_start_takes_over_from_a_paused_one)
ANYONE(recovery, a_different_job_under_the_same_name_leaves_a_running_one_alone)
ANYONE(recovery, starts_at_the_same_instant_share_nothing)
ANYONE(recovery, what_has_changed_is_refused_by_name)
ANYONE(recovery, damaged_checkpoints_are_named_and_never_loaded)
ANYONE(recovery, nodes_must_share_the_checkpoint_folder)
PLAY(recovery, random_kills_aligned, "random_kills aligned", need_root())
PLAY(recovery, random_kills_unaligned, "random_kills unaligned", need_root())
PLAY(recovery, random_kills_auto, "random_kills auto", need_root())
PLAY(recovery, a_full_disk_fails_only_the_checkpoints,
	IN_MOUNT_NAMESPACE(recovery, a_full_disk_fails_only_the_checkpoints), need_root())
PLAY(recovery, lost_memory_state_is_written_again, "lost_state_is_written_again memory keys", )
PLAY(recovery, lost_rocksdb_state_is_written_again, "lost_state_is_written_again rocksdb sst", )
ANYONE(recovery, a_periodic_checkpoint_repairs_a_lost_file)
ANYONE(recovery, a_removed_draft_fails_the_job_before_its_checkpoint)

ANYONE(starts, a_refused_start_changes_nothing)
ANYONE(starts, a_fresh_start_that_fails_to_open_leaves_a_running_job_alone)
ANYONE(starts, a_finished_job_must_still_have_its_output)
ANYONE(starts, totals_of_an_endless_source_need_a_window)
ANYONE(starts, check_finds_inputs_whose_columns_differ)
ANYONE(starts, checkpoints_are_closed_to_other_users)
ANYONE(starts, bad_records_are_closed_to_other_users)
PLAY(starts, a_node_that_looked_too_early_finds_the_log,
	IN_MOUNT_NAMESPACE(starts, a_node_that_looked_too_early_finds_the_log), (need_root(), need_fuse()))
PLAY(starts, runs_with_a_read_only_tmp, IN_MOUNT_NAMESPACE(starts, runs_with_a_read_only_tmp), need_root())

ANYONE(stops, commands_are_served_while_conclude_blocks)
ANYONE(stops, a_signal_ends_a_job_whose_close_blocks)
ANYONE(stops, a_stop_without_checkpoints_leaves_nothing)
PLAY(stops, a_stop_before_the_start_has_the_status_of_any_stop,
     "a_stop_before_the_start_has_the_status_of_any_stop", need_prompt_signals())
ANYONE(stops, a_stop_does_not_break_off_the_last_commit)
ANYONE(stops, a_savepoint_moves_to_more_nodes_and_tasks)
ANYONE(stops, a_plain_stop_lets_the_job_be_rescaled)
ANYONE(stops, a_savepoint_that_a_failure_overtakes_says_so)
ANYONE(stops, a_stop_whose_checkpoint_fails_says_so)
ANYONE(stops, a_savepoint_behind_a_stop_says_so)
ANYONE(stops, a_second_signal_reaches_local_nodes)
// clang-format on
