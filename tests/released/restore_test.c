// Each test is a function in restore.sh.
#include "drivers/state/rocksdb.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>

static void need_rocksdb(void) {
	struct weir_error error = {0};
	if (rocksdb_check(&error) < 0)
		cr_skip_test("needs a build with RocksDB");
}

#define RESTORE(name, needs) \
	Test(released, name) { \
		needs; \
		expect_success(". \"$SOURCE/tests/released/restore.sh\"; " #name); \
	}

TestSuite(released, .init = scratch_enter, .fini = scratch_leave);

// clang-format off
RESTORE(a_chain_of_changes_restores, )
RESTORE(new_checkpoints_follow_an_old_one, )
RESTORE(rocksdb_restores, need_rocksdb())
RESTORE(a_savepoint_restores_at_another_parallelism, )
RESTORE(a_finished_job_stays_finished, )
RESTORE(an_open_window_keeps_its_totals, )
RESTORE(records_in_flight_are_replayed, )
RESTORE(pending_drafts_are_committed, )
RESTORE(generated_records_go_on, )
// clang-format on
