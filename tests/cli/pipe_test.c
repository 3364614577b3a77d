#include "tests/support/shell.h"

TestSuite(pipe, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(pipe, carries_every_byte_and_counts_them)
SHELL_TEST(pipe, the_sender_may_start_first)
SHELL_TEST(pipe, passes_lines_at_once_and_refuses_a_second_sender)
SHELL_TEST(pipe, both_fail_if_stdout_does)
SHELL_TEST(pipe, fails_if_stdin_does)
SHELL_TEST(pipe, outlasts_a_stalled_reader_or_writer)
SHELL_TEST(pipe, notices_the_end_of_the_other_side)
SHELL_TEST(pipe, can_be_interrupted_while_stdout_blocks)
SHELL_TEST(pipe, names_a_wrong_key_and_waits_for_the_right_one)
SHELL_TEST(pipe, prints_the_command_for_another_host, need_root())
SHELL_TEST(pipe, shows_progress_on_a_terminal, need_program("script"))
SHELL_TEST(pipe, explains_bad_usage)
