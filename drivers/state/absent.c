// In place of the rest of this folder, in a build without RocksDB.
#include "drivers/state/rocksdb.h"

int rocksdb_check(struct weir_error *error) {
	return weir_reject(
		error,
		"this weir was built without RocksDB; install librocksdb-dev, and build it with "
		"-Drocksdb=enabled");
}

static struct disk *
refuse(struct disk_maker *maker, const struct disk_config *config, struct weir_error *error) {
	(void)maker;
	(void)config;
	rocksdb_check(error);
	return NULL;
}

void rocksdb_maker_init(struct rocksdb_maker *maker, const char *parent) {
	*maker = (struct rocksdb_maker){{refuse}, {parent}};
}

void rocksdb_maker_close(struct rocksdb_maker *maker) {
	(void)maker;
}
