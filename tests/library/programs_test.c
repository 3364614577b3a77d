// Each test is a function in programs.sh.
#include "drivers/state/rocksdb.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(programs, .init = scratch_enter, .fini = scratch_leave);

static void call(const char *function, const char *argument) {
	expect_success(". \"$SOURCE/tests/library/programs.sh\"; %s %s", function, argument);
}

#define SCRIPTED(name) \
	Test(programs, name) { \
		call(#name, ""); \
	}
#define ON_EACH_BACKEND(name) \
	Test(programs, name) { \
		call(#name, "memory"); \
		if (rocksdb_check(&(struct weir_error){0}) == 0) \
			call(#name, "rocksdb"); \
	}

// clang-format off
SCRIPTED(the_library_loads_at_run_time)
ON_EACH_BACKEND(state_under_other_keys_follows_its_records)
SCRIPTED(other_keys_that_come_late_are_tracked)
ON_EACH_BACKEND(state_without_one_owner_keeps_its_parallelism)
ON_EACH_BACKEND(released_state_under_other_keys_comes_back)
SCRIPTED(jobs_of_other_names_do_not_fail_each_other)
SCRIPTED(jobs_follow_each_other_on_the_same_ports)
SCRIPTED(many_workers_share_one_cpu)
SCRIPTED(a_wide_exchange_takes_the_memory_that_it_uses)
// clang-format on
