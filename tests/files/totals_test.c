#include "tests/support/shell.h"

TestSuite(totals, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(totals, match_awk_on_a_file_split_among_tasks)
SHELL_TEST(totals, flights_by_origin, need_data("flights-airport.csv"))
SHELL_TEST(totals, one_job_reads_the_output_of_another)
SHELL_TEST(totals, without_a_key_there_is_one_total)
SHELL_TEST(totals, an_empty_result_has_its_header)
SHELL_TEST(totals, generated_records_are_written_in_hexadecimal)
SHELL_TEST(totals, a_sum_needs_numbers_that_fit)
SHELL_TEST(totals, inputs_that_differ_are_not_mixed)
