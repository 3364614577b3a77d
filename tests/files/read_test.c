#include "tests/support/shell.h"

TestSuite(read_file, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(read_file, csv_spectrum, need_data("csv-spectrum"), need_program("jq"))
SHELL_TEST(read_file, files_as_people_save_them_give_the_clean_result)
SHELL_TEST(read_file, whole_rows_take_the_first_files_column_order)
SHELL_TEST(read_file, data_is_not_taken_for_a_header)
SHELL_TEST(read_file, bad_rows_name_file_line_and_column)
SHELL_TEST(read_file, mistakes_in_the_job_exit_2)
SHELL_TEST(read_file, over_long_rows_are_refused_without_reading_on)
SHELL_TEST(read_file, lines_have_fields_as_in_awk)
SHELL_TEST(read_file, what_would_be_read_in_part_is_refused)
SHELL_TEST(read_file, json_lines_keep_numbers_exact)
SHELL_TEST(read_file, compressed_and_encoded_files, need_program("zstd"))
SHELL_TEST(read_file, splits_find_every_row_once)
SHELL_TEST(read_file, the_rate_is_a_limit)
