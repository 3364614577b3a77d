#include "tests/support/shell.h"

TestSuite(postgres_released, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(postgres_released, released_checkpoints_restore_exactly, need_program("pg_ctlcluster"))
