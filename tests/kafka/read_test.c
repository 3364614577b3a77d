// These need the broker that with_broker.sh starts.
#include "tests/support/shell.h"

TestSuite(kafka_read, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(kafka_read, formats_read_as_in_files)
SHELL_TEST(kafka_read, mistakes_are_named)
SHELL_TEST(kafka_read, lag_grows_while_the_reader_is_held)
SHELL_TEST(kafka_read, first_offsets_survive_a_restore)
SHELL_TEST(kafka_read, later_partitions_are_read_whole)
SHELL_TEST(kafka_read, a_json_message_may_have_several_lines)
SHELL_TEST(kafka_read, latest_loses_nothing_at_an_early_crash)
SHELL_TEST(kafka_read, bad_messages_can_be_skipped_with_the_state_kept)
SHELL_TEST(kafka_read, deleted_messages_can_be_skipped)
SHELL_TEST(kafka_read, aborted_messages_are_not_read)
SHELL_TEST(kafka_read, compacted_topics_are_read_across_their_gaps)
SHELL_TEST(kafka_read, a_topic_made_anew_is_refused)
SHELL_TEST(kafka_read, another_cluster_is_refused)
SHELL_TEST(kafka_read, a_topic_made_anew_is_noticed_while_running)
SHELL_TEST(kafka_read, passwords_come_from_a_private_file)
