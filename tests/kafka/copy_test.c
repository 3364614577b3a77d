// These need the broker that with_broker.sh starts.
#include "tests/support/shell.h"

TestSuite(kafka_copy, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(kafka_copy, copies_are_whole_and_in_order)
SHELL_TEST(kafka_copy, large_messages_are_copied_whole)
SHELL_TEST(kafka_copy, other_stages_see_plain_keys_and_values)
SHELL_TEST(kafka_copy, text_formats_drop_no_key_or_tombstone_unasked)
SHELL_TEST(kafka_copy, a_copy_survives_kills_and_a_broker_restart)
SHELL_TEST(kafka_copy, a_copy_survives_kills_with_unaligned_checkpoints)
