#include "tests/support/shell.h"

TestSuite(installed, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(installed, has_the_headers_names_and_no_others)
SHELL_TEST(installed, has_manual_pages_and_completion, need_program("man"))
SHELL_TEST(installed, builds_and_runs_the_examples)
SHELL_TEST(
	installed, run_names_the_package_of_each_program_that_tests_need,
	need_program("dpkg-query"))
