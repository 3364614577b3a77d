// A key-value store on disk for one task's keyed state, which drivers/state implements. The worker
// never waits for it: it submits requests, and the store's own thread runs them in order.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/base/mpsc_queue.h"
#include "dataplane/state/keyed.h"

enum kv_request_kind {
	KV_FETCH,      // fills in the values of those `entries` whose keys the store has
	KV_FIRST_KEYS, // starts a scan: fills `entries` from the store's first key on
	KV_NEXT_KEYS,  // continues the scan; `entries` is empty at the end
	KV_WRITE,      // stores the changes in `table` since generation `base`, and releases it
	KV_SAVE,       // does the same, and then takes a snapshot of the store's files
};

// The limits of one read. It exceeds the bytes only if a single entry does.
#define KV_READ_ENTRIES 1024
#define KV_READ_BYTES (128U << 10)

struct kv_request {
	struct mpsc_node queue_node;
	enum kv_request_kind kind;
	// How often the state has been cleared. When this changes, the store drops all its keys.
	uint32_t clear_count;
	struct buffer entries;
	struct keyed_snapshot *table;
	uint32_t base;
	atomic_bool busy; // the store owns the request until it clears this
};

struct kv_file {
	const char *name;
	uint64_t size;
	bool immutable; // the name means the same content until the state is cleared
};

typedef int kv_file_visitor(void *context, const struct kv_file *file, struct weir_error *error);

struct kv_store_ops {
	// On the worker. Every request ends, even after the store has failed.
	void (*submit)(struct kv_store *store, struct kv_request *request);

	// All the other functions block. This one waits for the latest KV_SAVE, visits the files
	// of its snapshot, and then deletes them.
	int (*each_file)(
		struct kv_store *store, kv_file_visitor *visit, void *context,
		struct weir_error *error);
	// Reads one of those files, from within the visitor.
	int (*read_file)(
		struct kv_store *store, const char *name, keyed_sink *sink, void *context,
		struct weir_error *error);

	// These are for a restore, before the first request. A new store may be given the files
	// of a snapshot, and then opened.
	int (*add_file)(
		struct kv_store *store, const char *name, struct weir_bytes content,
		struct weir_error *error);
	int (*open)(struct kv_store *store, struct weir_error *error);
	// As in state_backend_ops.
	int (*load)(struct kv_store *store, struct weir_bytes entries, struct weir_error *error);
	int (*fetch)(struct kv_store *store, struct buffer *entries, struct weir_error *error);
	// Passes all the store's entries to `sink`.
	int (*scan)(
		struct kv_store *store, keyed_sink *sink, void *context, struct weir_error *error);

	// Also deletes the store's files.
	void (*free)(struct kv_store *store);
};

struct kv_config {
	uint32_t value_size;
	uint64_t memory;      // for all the store's buffers and caches
	uint32_t store_count; // in this process, among which its file descriptors are shared
	// Called from the store's thread after each request. May be NULL if there will be none.
	void (*wake)(void *context);
	void *context;
};

struct kv_store {
	const struct kv_store_ops *ops;
	struct kv_config config;
	atomic_bool failed; // set after `error`, and before the request ends
	struct weir_error error;
};

struct kv_factory {
	struct kv_store *(*make)(
		struct kv_factory *factory, const struct kv_config *config,
		struct weir_error *error);
};
