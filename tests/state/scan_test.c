// A scan of a database that has a damaged table.
#include "dataplane/base/units.h"
#include "drivers/state/database.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <rocksdb/c.h>

#define KEYS 20000

TestSuite(state_scan, .init = scratch_enter, .fini = scratch_leave);

// Leaves all keys in one level of several tables.
static void make_database(void) {
	char *message = NULL;
	rocksdb_options_t *options = rocksdb_options_create();
	rocksdb_options_set_create_if_missing(options, true);
	rocksdb_options_set_compression(options, rocksdb_no_compression);
	rocksdb_options_set_target_file_size_base(options, 64 * KIB);
	rocksdb_writeoptions_t *writing = rocksdb_writeoptions_create();
	rocksdb_t *db = rocksdb_open(options, "db", &message);
	cr_assert_null(message);
	// RocksDB would move a single table down whole, so two overlapping ones are merged.
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = 0; i < KEYS; i++) {
			const char key[] = {(char)(i >> 8), (char)i, 'k'};
			rocksdb_put(db, writing, key, sizeof(key), "12345678", 8, &message);
		}
		rocksdb_compact_range(db, NULL, 0, NULL, 0);
	}
	cr_assert_null(message);
	rocksdb_close(db);
	rocksdb_writeoptions_destroy(writing);
	rocksdb_options_destroy(options);
}

Test(state_scan, a_table_that_cannot_be_read_is_an_error_and_not_the_end) {
	make_database();
	shell_call("damage_the_second_table");
	struct weir_error error = {0};
	struct buffer entries = {0};
	struct database *database = database_open("db", &(struct kv_config){8, 8 * MIB, 1}, &error);
	cr_assert_not_null(database, "%s", error.text);

	int result = 0;
	do
		result = database_scan(database, entries.size == 0, &entries, &error);
	while (result == 0 && entries.size > 0);
	cr_assert(result < 0 && strstr(error.text, "checksum mismatch") != NULL, "%s", error.text);
	buffer_free(&entries);
	database_close(database);
}
