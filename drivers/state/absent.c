// In place of the rest of this folder, in a build without RocksDB.
#include "drivers/state/rocksdb.h"

int rocksdb_check(struct weir_error *error) {
	return weir_reject(
		error,
		"this weir was built without RocksDB; install librocksdb-dev, and build it with "
		"-Drocksdb=enabled");
}

static struct kv_store *
refuse(struct kv_factory *factory, const struct kv_config *config, struct weir_error *error) {
	(void)factory;
	(void)config;
	rocksdb_check(error);
	return NULL;
}

void rocksdb_factory_init(struct rocksdb_factory *factory, const char *parent) {
	*factory = (struct rocksdb_factory){{refuse}, {parent}};
}

void rocksdb_factory_close(struct rocksdb_factory *factory) {
	(void)factory;
}
