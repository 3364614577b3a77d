// Windows and combining, in real processes.
#include "tests/support/shell.h"

TestSuite(aggregation, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(aggregation, combining_changes_neither_results_nor_record_counts)
SHELL_TEST(aggregation, rows_are_led_by_the_window_start_in_utc)
SHELL_TEST(aggregation, windows_survive_kills)
SHELL_TEST(aggregation, a_window_closes_while_no_input_comes)
SHELL_TEST(aggregation, the_examples_run)
SHELL_TEST(aggregation, bad_options_are_refused)
