// read-kafka and write-kafka against the real broker that with_broker.sh has started.
#include "tests/support/servers.h"

#define SUITE(script) TestSuite(kafka_##script, .init = scratch_enter, .fini = scratch_leave)
#define SCRIPTED(script, name) \
	Test(kafka_##script, name) { \
		script_passes("kafka/" #script, #name); \
	}

SUITE(read);
SCRIPTED(read, formats_read_as_in_files)
SCRIPTED(read, mistakes_are_named)
SCRIPTED(read, lag_grows_while_the_reader_is_held)
SCRIPTED(read, first_offsets_survive_a_restore)
SCRIPTED(read, later_partitions_are_read_whole)
SCRIPTED(read, a_json_message_may_have_several_lines)
SCRIPTED(read, latest_loses_nothing_at_an_early_crash)
SCRIPTED(read, bad_messages_can_be_skipped_with_the_state_kept)
SCRIPTED(read, deleted_messages_can_be_skipped)
SCRIPTED(read, aborted_messages_are_not_read)
SCRIPTED(read, compacted_topics_are_read_across_their_gaps)
SCRIPTED(read, a_topic_made_anew_is_refused)
SCRIPTED(read, another_cluster_is_refused)
SCRIPTED(read, a_topic_made_anew_is_noticed_while_running)
SCRIPTED(read, passwords_come_from_a_private_file)

SUITE(write);
SCRIPTED(write, writes_survive_restores)
SCRIPTED(write, at_least_once_loses_nothing)
SCRIPTED(write, an_expired_marker_repeats_nothing_after_a_stop)
SCRIPTED(write, an_expired_marker_needs_a_choice_after_a_crash)
SCRIPTED(write, lost_output_fails_a_running_job)
SCRIPTED(write, a_missing_topic_is_not_created)
SCRIPTED(write, starting_over_needs_an_empty_topic)
SCRIPTED(write, what_a_topic_refuses_stays_out_of_checkpoints)
SCRIPTED(write, a_slow_broker_gets_smaller_transactions)

SUITE(copy);
SCRIPTED(copy, copies_are_whole_and_in_order)
SCRIPTED(copy, large_messages_are_copied_whole)
SCRIPTED(copy, other_stages_see_plain_keys_and_values)
SCRIPTED(copy, text_formats_drop_no_key_or_tombstone_unasked)
SCRIPTED(copy, a_copy_survives_kills_and_a_broker_restart)
SCRIPTED(copy, a_copy_survives_kills_with_unaligned_checkpoints)

SUITE(released);
SCRIPTED(released, a_released_checkpoint_with_pending_output_restores)
SCRIPTED(released, a_released_checkpoint_from_before_any_commit_restores)
SCRIPTED(released, a_released_savepoint_restores_at_another_parallelism)
SCRIPTED(released, a_released_savepoint_restores_after_its_markers_have_expired)
