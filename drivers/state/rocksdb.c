// Implements kv_store with a RocksDB database, which only the store's own thread uses while the
// task runs.
#include "drivers/state/rocksdb.h"

#include "dataplane/base/error.h"
#include "dataplane/base/units.h"
#include "drivers/os/files.h"
#include "drivers/os/work_queue.h"
#include "drivers/state/database.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct rocksdb_store {
	struct kv_store base;
	struct work_queue requests;
	atomic_bool closing;
	sem_t saved; // posted after each KV_SAVE

	struct database *database; // NULL while it has no keys
	uint32_t clear_count;
	uint32_t saves_asked; // by the worker
	_Atomic uint32_t saves_done;
	bool has_snapshot;
	char path[WORKSPACE_PATH_MAX + 32];
	char snapshot_path[WORKSPACE_PATH_MAX + 32];
};

static struct rocksdb_store *own(struct kv_store *store) {
	return (struct rocksdb_store *)store;
}

static int open_database(struct kv_store *base, struct weir_error *error) {
	struct rocksdb_store *store = own(base);
	if (store->database == NULL)
		store->database = database_open(store->path, &base->config, error);
	return store->database != NULL ? 0 : -1;
}

static void drop_database(struct rocksdb_store *store) {
	database_close(store->database);
	store->database = NULL;
	remove_tree(store->path);
}

static int load(struct kv_store *store, struct weir_bytes entries, struct weir_error *error) {
	return open_database(store, error) < 0 ? -1
					       : database_put(own(store)->database, entries, error);
}

static int fetch(struct kv_store *store, struct buffer *entries, struct weir_error *error) {
	return own(store)->database != NULL ? database_fetch(own(store)->database, entries, error)
					    : 0;
}

static int put_entries(void *store, struct weir_bytes entries, struct weir_error *error) {
	return own(store)->closing ? weir_fail(error, "the task has ended")
				   : load(store, entries, error);
}

static int
read_entries(struct rocksdb_store *store, struct kv_request *request, struct weir_error *error) {
	if (request->kind == KV_FETCH)
		return fetch(&store->base, &request->entries, error);
	request->entries.size = 0;
	return store->database == NULL ? 0
				       : database_scan(
						 store->database, request->kind == KV_FIRST_KEYS,
						 &request->entries, error);
}

static int save(struct rocksdb_store *store, struct weir_error *error) {
	remove_tree(store->snapshot_path); // an abandoned checkpoint may have left it
	store->has_snapshot = store->database != NULL;
	return store->has_snapshot ? database_save(store->database, store->snapshot_path, error)
				   : 0;
}

static void run_request(void *context, struct mpsc_node *queue_node) {
	struct rocksdb_store *store = context;
	struct kv_request *request = (struct kv_request *)queue_node;
	const bool saves = request->kind == KV_SAVE;
	struct weir_error *error = &store->base.error;
	int result = store->base.failed ? -1 : 0;
	if (request->clear_count != store->clear_count)
		drop_database(store);
	store->clear_count = request->clear_count;
	if (request->kind == KV_WRITE || saves) {
		if (result == 0)
			result = keyed_write(
				request->table, request->base, put_entries, store, error);
		keyed_release(request->table);
	} else if (result == 0) {
		result = read_entries(store, request, error);
	}
	if (result == 0 && saves)
		result = save(store, error);
	store->base.failed = result < 0;
	request->busy = false;
	store->base.config.wake(store->base.config.context);
	if (saves) {
		store->saves_done++;
		sem_post(&store->saved);
	}
}

static void submit(struct kv_store *store, struct kv_request *request) {
	if (request->kind == KV_SAVE)
		own(store)->saves_asked++;
	work_queue_submit(&own(store)->requests, &request->queue_node);
}

#define READ_CHUNK (64 * KIB)

static bool is_table(const char *name) {
	return fnmatch("*.sst", name, FNM_PATHNAME) == 0;
}

// Whether a restore needs this file. It needs no OPTIONS file, as weir sets the options at each
// opening, and there is no write-ahead log.
static bool is_needed(const char *name) {
	return is_table(name) || fnmatch("MANIFEST-*", name, FNM_PATHNAME) == 0 ||
		strcmp(name, "CURRENT") == 0;
}

static int
visit_files(const char *folder, kv_file_visitor *visit, void *context, struct weir_error *error) {
	DIR *entries = opendir(folder);
	if (entries == NULL)
		return file_fail(error, "list", folder);
	int result = 0;
	for (const struct dirent *entry;
	     result == 0 && (errno = 0, entry = readdir(entries)) != NULL;) {
		struct stat status;
		const char *name = entry->d_name;
		if (!is_needed(name))
			continue;
		result = fstatat(dirfd(entries), name, &status, 0) < 0
			? file_fail(error, "list", folder)
			: visit(context, &(struct kv_file){name, status.st_size, is_table(name)},
		                error);
	}
	if (result == 0 && errno != 0)
		result = file_fail(error, "list", folder);
	closedir(entries);
	return result;
}

static int read_file(
	struct kv_store *store, const char *name, keyed_sink *sink, void *context,
	struct weir_error *error) {
	char path[PATH_MAX];
	uint8_t chunk[READ_CHUNK];
	snprintf(path, sizeof(path), "%s/%s", own(store)->snapshot_path, name);
	FILE *file = fopen(path, "re");
	if (file == NULL)
		return file_fail(error, "read", path);
	int result = 0;
	for (size_t size; result == 0 && (size = fread(chunk, 1, sizeof(chunk), file)) > 0;)
		result = sink(context, (struct weir_bytes){chunk, size}, error);
	if (result == 0 && ferror(file))
		result = file_fail(error, "read", path);
	fclose(file);
	return result;
}

static int add_file(
	struct kv_store *store, const char *name, struct weir_bytes content,
	struct weir_error *error) {
	char path[PATH_MAX];
	const char *folder = own(store)->path;
	if (!is_needed(name))
		return weir_fail(error, "%.200s is not the name of a RocksDB file", name);
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		return file_fail(error, "make", folder);
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	FILE *file = fopen(path, "wxe");
	if (file == NULL)
		return file_fail(error, "create", path);
	bool whole = fwrite(content.data, 1, content.size, file) == content.size;
	return fclose(file) == 0 && whole ? 0 : file_fail(error, "write", path);
}

static int
each_file(struct kv_store *base, kv_file_visitor *visit, void *context, struct weir_error *error) {
	struct rocksdb_store *store = own(base);
	while (store->saves_done != store->saves_asked)
		sem_wait(&store->saved);
	if (base->failed) {
		*error = base->error;
		return -1;
	}
	int result =
		store->has_snapshot ? visit_files(store->snapshot_path, visit, context, error) : 0;
	remove_tree(store->snapshot_path);
	return result;
}

static int scan(struct kv_store *store, keyed_sink *sink, void *context, struct weir_error *error) {
	if (open_database(store, error) < 0)
		return -1;
	struct buffer entries = {0};
	int result = 0;
	while (result == 0 &&
	       (result = database_scan(own(store)->database, entries.size == 0, &entries, error)) ==
	               0 &&
	       entries.size > 0)
		result = sink(context, buffer_bytes(&entries), error);
	buffer_free(&entries);
	return result;
}

static void free_store(struct kv_store *base) {
	struct rocksdb_store *store = own(base);
	store->closing = true;
	work_queue_stop(&store->requests);
	drop_database(store);
	remove_tree(store->snapshot_path);
	sem_destroy(&store->saved);
	free(store);
}

static const struct kv_store_ops rocksdb_ops = {
	.submit = submit,
	.each_file = each_file,
	.read_file = read_file,
	.add_file = add_file,
	.open = open_database,
	.load = load,
	.fetch = fetch,
	.scan = scan,
	.free = free_store,
};

static struct kv_store *
make_store(struct kv_factory *factory, const struct kv_config *config, struct weir_error *error) {
	struct workspace *workspace = &((struct rocksdb_factory *)factory)->workspace;
	if (workspace_open(workspace, error) < 0)
		return NULL;
	struct rocksdb_store *store = calloc_or_fail(sizeof(*store), error);
	if (store == NULL)
		return NULL;
	*store = (struct rocksdb_store){{&rocksdb_ops, *config}};
	uint32_t number = workspace->next_number++;
	snprintf(store->path, sizeof(store->path), "%s/%u", workspace->path, number);
	snprintf(
		store->snapshot_path, sizeof(store->snapshot_path), "%s/%u-snapshot",
		workspace->path, number);
	sem_init(&store->saved, 0, 0);
	if (work_queue_start(&store->requests, "weir-state", 1, run_request, store, error) < 0) {
		free(store);
		return NULL;
	}
	return &store->base;
}

int rocksdb_check(struct weir_error *error) {
	(void)error;
	return 0;
}

void rocksdb_factory_init(struct rocksdb_factory *factory, const char *parent) {
	*factory = (struct rocksdb_factory){{make_store}, {parent}};
}

void rocksdb_factory_close(struct rocksdb_factory *factory) {
	workspace_close(&factory->workspace);
}
