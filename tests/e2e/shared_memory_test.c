#include "tests/support/shell.h"

TestSuite(shared_memory, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(shared_memory, is_used_unless_a_node_turns_it_off)
SHELL_TEST(shared_memory, kills_leave_the_output_exact_and_no_region_behind)
SHELL_TEST(shared_memory, garbage_fails_the_link_with_a_message, need_root())
SHELL_TEST(shared_memory, another_user_neither_opens_it_nor_gets_one, need_root())
