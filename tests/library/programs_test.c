#include "tests/support/shell.h"

TestSuite(programs, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(programs, the_library_loads_at_run_time)
SHELL_TEST(programs, state_under_other_keys_follows_its_records_in_memory)
SHELL_TEST(programs, state_under_other_keys_follows_its_records_in_rocksdb, need_rocksdb())
SHELL_TEST(programs, other_keys_that_come_late_are_tracked)
SHELL_TEST(programs, state_without_one_owner_keeps_its_parallelism_in_memory)
SHELL_TEST(programs, state_without_one_owner_keeps_its_parallelism_in_rocksdb, need_rocksdb())
SHELL_TEST(programs, released_state_under_other_keys_comes_back_in_memory)
SHELL_TEST(programs, released_state_under_other_keys_comes_back_in_rocksdb, need_rocksdb())
SHELL_TEST(programs, jobs_of_other_names_do_not_fail_each_other)
SHELL_TEST(programs, jobs_follow_each_other_on_the_same_ports)
SHELL_TEST(programs, many_workers_share_one_cpu)
SHELL_TEST(programs, a_wide_exchange_takes_the_memory_that_it_uses)
