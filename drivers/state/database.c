#include "drivers/state/database.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "dataplane/record/key.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <rocksdb/c.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define GROUP_SIZE 2
// A restore holds one file in memory at a time, so files stay modest.
#define FILE_SIZE_MAX (64 * MIB)
#define WRITE_BATCH (512 * KIB)
#define ROOM_TO_OPEN MIB

struct database {
	const char *path;
	uint32_t value_size;
	rocksdb_t *db;
	rocksdb_column_family_handle_t *family;
	rocksdb_readoptions_t *fetching;
	rocksdb_readoptions_t *scanning;
	rocksdb_writeoptions_t *writing;
	struct buffer keys;   // with their prefixes, for the current call
	struct buffer places; // of the entries in a batch to write
	struct buffer scan_from;
};

static int fail_full(const char *path, struct weir_error *error) {
	return weir_fail(
		error,
		"the disk that holds RocksDB's files in %s is full (%s); free some space or choose "
		"another state.dir",
		path, strerror(ENOSPC));
}

// RocksDB 7.8, as Debian builds it, aborts at the first log line after one that it could not write,
// and its C API cannot turn the log off. With HEADER_LEVEL it logs only while a database opens, so
// that is when the disk must have room.
static int check_room_to_open(const char *path, struct weir_error *error) {
	char probe[PATH_MAX];
	snprintf(probe, sizeof(probe), "%s-room", path);
	int fd = open(probe, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	int cause = fd < 0 ? errno : posix_fallocate(fd, 0, ROOM_TO_OPEN);
	if (fd >= 0) {
		close(fd);
		unlink(probe);
	}
	if (cause == ENOSPC)
		return fail_full(path, error);
	return cause == 0 ? 0 : weir_fail(error, "RocksDB in %s: %s", path, strerror(cause));
}

// Takes RocksDB's message, which is NULL if all is well.
static int check(const struct database *database, char *message, struct weir_error *error) {
	if (message == NULL)
		return 0;
	if (strstr(message, strerror(ENOSPC)) != NULL)
		fail_full(database->path, error);
	else
		weir_fail(error, "RocksDB in %s: %s", database->path, message);
	rocksdb_free(message);
	return -1;
}

// Half of the process's descriptors go to its databases.
static uint64_t open_files_max(const struct kv_config *config) {
	struct rlimit limit = {1024};
	getrlimit(RLIMIT_NOFILE, &limit);
	return clamp_u64(limit.rlim_cur / 2 / config->store_count, 32, 65536);
}

// The memory goes to two write buffers and to the block cache, which also holds the indexes and
// filters. They are partitioned, so that they need not fit. Without compression, a file's size
// also bounds the index that a compaction holds while it builds that file. The table format is
// pinned so that a checkpoint can move to a build with the oldest RocksDB that weir supports.
static char *describe_options(const struct kv_config *config) {
	uint64_t buffer = min_u64(config->memory / 5, FILE_SIZE_MAX);
	uint64_t file = clamp_u64(buffer, 4 * MIB, FILE_SIZE_MAX);
	char *text = NULL;
	int size = asprintf(
		&text,
		"create_if_missing=true;avoid_flush_during_shutdown=true;max_background_jobs=4;"
		"max_manifest_file_size=256K;manifest_preallocation_size=64K;allow_fallocate=false;"
		"info_log_level=HEADER_LEVEL;stats_dump_period_sec=0;stats_persist_period_sec=0;"
		"max_file_opening_threads=1;allow_concurrent_memtable_write=false;"
		"memtable_whole_key_filtering=true;memtable_prefix_bloom_size_ratio=0.03;"
		"compression=kNoCompression;writable_file_max_buffer_size=128K;"
		"level_compaction_dynamic_level_bytes=true;max_write_buffer_number=2;"
		"max_open_files=%" PRIu64 ";write_buffer_size=%" PRIu64 ";"
		"target_file_size_base=%" PRIu64 ";max_bytes_for_level_base=%" PRIu64 ";"
		"block_based_table_factory={block_cache=%" PRIu64 ";"
		"filter_policy=bloomfilter:10:false;cache_index_and_filter_blocks=true;"
		"partition_filters=true;index_type=kTwoLevelIndexSearch;"
		"max_auto_readahead_size=32K;format_version=5;}",
		open_files_max(config), buffer, file, 4 * file, config->memory - 3 * buffer);
	return size < 0 ? NULL : text;
}

static int
start(struct database *database, const struct kv_config *config, struct weir_error *error) {
	if (check_room_to_open(database->path, error) < 0)
		return -1;
	char *text = describe_options(config);
	if (text == NULL)
		return error_no_memory(error);
	char *message = NULL;
	rocksdb_options_t *options = rocksdb_options_create();
	rocksdb_get_options_from_string(options, text, options, &message);
	if (message == NULL)
		database->db = rocksdb_open_column_families(
			options, database->path, 1, (const char *[]){"default"},
			(const rocksdb_options_t *[]){options}, &database->family, &message);
	rocksdb_options_destroy(options);
	free(text);
	return check(database, message, error);
}

struct database *
database_open(const char *path, const struct kv_config *config, struct weir_error *error) {
	struct database *database = calloc_or_fail(sizeof(*database), error);
	if (database == NULL)
		return NULL;
	*database = (struct database){
		path, config->value_size, .fetching = rocksdb_readoptions_create(),
		.scanning = rocksdb_readoptions_create(), .writing = rocksdb_writeoptions_create()};
	rocksdb_readoptions_set_fill_cache(database->scanning, false);
	// weir deletes no ranges. Before 8.7, RocksDB's code for them hides a read error in a scan.
	rocksdb_readoptions_set_ignore_range_deletions(database->scanning, true);
	rocksdb_writeoptions_disable_WAL(database->writing, true);
	if (start(database, config, error) == 0)
		return database;
	database_close(database);
	return NULL;
}

void database_close(struct database *database) {
	if (database == NULL)
		return;
	if (database->db != NULL) {
		rocksdb_column_family_handle_destroy(database->family);
		rocksdb_close(database->db);
	}
	rocksdb_readoptions_destroy(database->fetching);
	rocksdb_readoptions_destroy(database->scanning);
	rocksdb_writeoptions_destroy(database->writing);
	buffer_free(&database->keys);
	buffer_free(&database->places);
	buffer_free(&database->scan_from);
	free(database);
}

static void append_key(struct buffer *keys, uint32_t group, struct weir_record record) {
	buffer_append(keys, (uint8_t[GROUP_SIZE]){group >> 8, group}, GROUP_SIZE);
	buffer_append(keys, record.key, record.key_size);
}

// An entry's key group in the high half and its offset in the low half, so that these sort by
// group.
typedef uint64_t place;

static int by_group(const void *a, const void *b) {
	return (*(const place *)a > *(const place *)b) - (*(const place *)a < *(const place *)b);
}

// Writes the entries in key group order, because RocksDB inserts neighbouring keys faster.
static int
write_sorted(struct database *database, struct weir_bytes entries, struct weir_error *error) {
	place *places = (place *)database->places.data;
	size_t count = database->places.size / sizeof(place);
	struct buffer *key = &database->keys;
	if (count == 0)
		return 0;
	qsort(places, count, sizeof(place), by_group);
	rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
	for (size_t i = 0; i < count && !key->failed; i++) {
		struct weir_bytes rest = entries;
		struct weir_record record;
		bytes_take(&rest, (uint32_t)places[i]);
		keyed_entry_take(&rest, database->value_size, &record);
		key->size = 0;
		append_key(key, places[i] >> 32, record);
		rocksdb_writebatch_put(
			batch, (char *)key->data, key->size, (const char *)record.value,
			record.value_size);
	}
	char *message = NULL;
	if (!key->failed)
		rocksdb_write(database->db, database->writing, batch, &message);
	rocksdb_writebatch_destroy(batch);
	return key->failed ? error_no_memory(error) : check(database, message, error);
}

int database_put(struct database *database, struct weir_bytes entries, struct weir_error *error) {
	struct buffer *places = &database->places;
	while (entries.size > 0) {
		const struct weir_bytes batch = entries;
		places->size = 0;
		for (size_t offset;
		     entries.size > 0 && (offset = batch.size - entries.size) < WRITE_BATCH;) {
			struct weir_record record;
			if (!keyed_entry_take(&entries, database->value_size, &record))
				return weir_fail(
					error, "keyed state ends in the middle of an entry");
			uint32_t group = key_group(record.key, record.key_size);
			buffer_append(places, &(place){(place)group << 32 | offset}, sizeof(place));
		}
		if (places->failed)
			return error_no_memory(error);
		if (write_sorted(database, batch, error) < 0)
			return -1;
	}
	return 0;
}

static int wrong_size(const struct database *database, size_t size, struct weir_error *error) {
	return weir_fail(
		error, "the saved state has %zu bytes for each key, and the operator has %u", size,
		database->value_size);
}

// Copies and frees `found`, which is NULL if the key does not exist.
static int copy_value(
	const struct database *database, rocksdb_pinnableslice_t *found, void *to,
	struct weir_error *error) {
	if (found == NULL)
		return 0;
	size_t size = 0;
	const char *value = rocksdb_pinnableslice_value(found, &size);
	if (size == database->value_size)
		memcpy(to, value, size);
	rocksdb_pinnableslice_destroy(found);
	return size == database->value_size ? 0 : wrong_size(database, size, error);
}

int database_fetch(struct database *database, struct buffer *entries, struct weir_error *error) {
	const char *keys[KV_READ_ENTRIES];
	size_t sizes[KV_READ_ENTRIES];
	void *values[KV_READ_ENTRIES];
	size_t count = 0;
	struct weir_bytes rest = buffer_bytes(entries);
	database->keys.size = 0;
	for (struct weir_record record;
	     count < KV_READ_ENTRIES && keyed_entry_take(&rest, database->value_size, &record);
	     count++) {
		append_key(&database->keys, key_group(record.key, record.key_size), record);
		sizes[count] = GROUP_SIZE + record.key_size;
		values[count] = (void *)record.value;
	}
	if (database->keys.failed)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++)
		keys[i] = i == 0 ? (char *)database->keys.data : keys[i - 1] + sizes[i - 1];

	rocksdb_pinnableslice_t *found[KV_READ_ENTRIES];
	char *messages[KV_READ_ENTRIES] = {0};
	rocksdb_batched_multi_get_cf(
		database->db, database->fetching, database->family, count, keys, sizes, found,
		messages, false);
	int result = 0;
	for (size_t i = 0; i < count; i++)
		if (check(database, messages[i], error) < 0 ||
		    copy_value(database, found[i], values[i], error) < 0)
			result = -1;
	return result;
}

// 1 if it has added the iterator's entry, 0 at the end of the scan, or -1.
static int scan_one(
	const struct database *database, rocksdb_iterator_t *iterator, struct buffer *entries,
	struct weir_error *error) {
	if (!rocksdb_iter_valid(iterator))
		return 0;
	size_t key_size = 0;
	size_t value_size = 0;
	const uint8_t *key = (const uint8_t *)rocksdb_iter_key(iterator, &key_size);
	const uint8_t *value = (const uint8_t *)rocksdb_iter_value(iterator, &value_size);
	if (key_size < GROUP_SIZE || value_size != database->value_size)
		return wrong_size(database, value_size, error);
	keyed_entry_append(
		entries,
		(struct weir_record){key + GROUP_SIZE, value, key_size - GROUP_SIZE, value_size});
	return 1;
}

// Each call has an iterator of its own, as one that was kept would keep replaced files on disk.
int database_scan(
	struct database *database, bool from_start, struct buffer *entries,
	struct weir_error *error) {
	struct buffer *from = &database->scan_from;
	rocksdb_iterator_t *iterator = rocksdb_create_iterator(database->db, database->scanning);
	int more = 1;
	entries->size = 0;
	rocksdb_iter_seek(
		iterator, from_start ? "" : (char *)from->data, from_start ? 0 : from->size);
	for (uint32_t count = 0; count < KV_READ_ENTRIES && entries->size < KV_READ_BYTES &&
	     (more = scan_one(database, iterator, entries, error)) > 0;
	     count++)
		rocksdb_iter_next(iterator);
	from->size = 0;
	if (rocksdb_iter_valid(iterator)) {
		size_t size = 0;
		const char *next = rocksdb_iter_key(iterator, &size);
		buffer_append(from, next, size);
	} else {
		append_key(from, KEY_GROUPS, (struct weir_record){0});
	}
	char *message = NULL;
	rocksdb_iter_get_error(iterator, &message);
	rocksdb_iter_destroy(iterator);
	if (check(database, message, error) < 0 || more < 0)
		return -1;
	return entries->failed || from->failed ? error_no_memory(error) : 0;
}

int database_save(struct database *database, const char *folder, struct weir_error *error) {
	char *message = NULL;
	rocksdb_checkpoint_t *checkpoint = rocksdb_checkpoint_object_create(database->db, &message);
	if (checkpoint != NULL) {
		rocksdb_checkpoint_create(checkpoint, folder, 0, &message); // 0: always flush first
		rocksdb_checkpoint_object_destroy(checkpoint);
	}
	return check(database, message, error);
}
