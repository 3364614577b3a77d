// Implements kv_store with a RocksDB database, which only the store's own thread uses while the
// task runs.
#include "drivers/state/rocksdb.h"

#include "dataplane/base/error.h"
#include "drivers/os/work_queue.h"
#include "drivers/state/database.h"
#include "drivers/state/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
read_entries(struct database *database, struct kv_request *request, struct weir_error *error) {
	if (request->kind == KV_FETCH)
		return database != NULL ? database_fetch(database, &request->entries, error) : 0;
	request->entries.size = 0;
	if (database == NULL)
		return 0;
	if (request->kind == KV_FIRST_KEYS)
		database_rewind(database);
	return database_scan(database, &request->entries, error);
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
		result = read_entries(store->database, request, error);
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
		store->has_snapshot ? files_each(store->snapshot_path, visit, context, error) : 0;
	remove_tree(store->snapshot_path);
	return result;
}

static int read_file(
	struct kv_store *store, const char *name, keyed_sink *sink, void *context,
	struct weir_error *error) {
	return files_read(own(store)->snapshot_path, name, sink, context, error);
}

static int add_file(
	struct kv_store *store, const char *name, struct weir_bytes content,
	struct weir_error *error) {
	return files_add(own(store)->path, name, content, error);
}

static int scan(struct kv_store *store, keyed_sink *sink, void *context, struct weir_error *error) {
	if (open_database(store, error) < 0)
		return -1;
	struct buffer entries = {0};
	int result = 0;
	database_rewind(own(store)->database);
	while (result == 0 &&
	       (result = database_scan(own(store)->database, &entries, error)) == 0 &&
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
	struct rocksdb_store *store = malloc(sizeof(*store));
	if (store == NULL) {
		error_no_memory(error);
		return NULL;
	}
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
