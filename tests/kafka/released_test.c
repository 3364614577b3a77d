// These need the broker that with_broker.sh starts.
#include "tests/support/shell.h"

TestSuite(kafka_released, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(kafka_released, a_released_checkpoint_with_pending_output_restores)
SHELL_TEST(kafka_released, a_released_checkpoint_from_before_any_commit_restores)
SHELL_TEST(kafka_released, a_released_savepoint_restores_at_another_parallelism)
SHELL_TEST(kafka_released, a_released_savepoint_restores_after_its_markers_have_expired)
