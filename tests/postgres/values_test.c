#include "tests/support/shell.h"

TestSuite(postgres_values, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(postgres_values, loads_rows_as_they_are, need_program("pg_ctlcluster"))
SHELL_TEST(postgres_values, names_mistakes, need_program("pg_ctlcluster"))
