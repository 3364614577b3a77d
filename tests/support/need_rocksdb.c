// This is apart from shell.c because weir-server-tests links only the public library.
#include "drivers/state/rocksdb.h"
#include "tests/support/shell.h"

void need_rocksdb(void) {
	if (rocksdb_check(&(struct weir_error){0}) < 0)
		cr_skip_test("needs a build with RocksDB");
}
