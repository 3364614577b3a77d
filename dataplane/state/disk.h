// A place for one task's keyed state beyond memory, which drivers/state implements. The worker
// never waits for it: it hands over errands, and a thread behind the disk runs them in order.
//
// Entries are passed as keyed_write writes them.
#pragma once

#include "dataplane/base/buffer.h"
#include "dataplane/base/mpsc_queue.h"
#include "dataplane/state/keyed.h"

enum errand_kind {
	ERRAND_FETCH,      // fills in the values of those `entries` that it has
	ERRAND_FIRST_KEYS, // fills `entries` from its first key on
	ERRAND_NEXT_KEYS,  // and goes on from there; they are empty at the end
	ERRAND_WRITE,      // stores the changes in `table` since `base`, and releases it
	ERRAND_SAVE,       // the same, and then keeps an image of all that it has
};

// The entries in one read, unless a single key is larger.
#define ERRAND_ENTRIES 1024
#define ERRAND_BYTES (128U << 10)

struct errand {
	struct mpsc_node queue_node;
	enum errand_kind kind;
	// Rises from FIRST_ERA each time the state is cleared. The disk drops an older era's keys.
	uint32_t era;
	struct buffer entries;
	struct keyed_snapshot *table;
	uint32_t base;
	atomic_bool busy; // the disk owns the errand until it clears this
};

#define FIRST_ERA 1

struct disk;

struct disk_file {
	const char *name;
	uint64_t size;
	bool lasting; // within an era of this disk, the name always means the same content
};

typedef int
disk_file_visitor(void *context, const struct disk_file *file, struct weir_error *error);

struct disk_ops {
	// On the worker. Every errand ends, even after the disk has failed.
	void (*submit)(struct disk *disk, struct errand *errand);

	// The rest block. This waits for the latest save, visits the image's files, and drops it.
	int (*each_file)(
		struct disk *disk, disk_file_visitor *visit, void *context,
		struct weir_error *error);
	// From within that visitor.
	int (*read_file)(
		struct disk *disk, const char *name, keyed_sink *sink, void *context,
		struct weir_error *error);

	// Before the first errand. A new disk may be given the files of an image, and then opened.
	int (*add_file)(
		struct disk *disk, const char *name, struct weir_bytes content,
		struct weir_error *error);
	int (*open)(struct disk *disk, struct weir_error *error);
	// As keyed_load.
	int (*load)(struct disk *disk, struct weir_bytes entries, struct weir_error *error);
	// As ERRAND_FETCH.
	int (*fetch)(struct disk *disk, struct buffer *entries, struct weir_error *error);
	// Passes on all its entries.
	int (*unload)(struct disk *disk, keyed_sink *sink, void *context, struct weir_error *error);

	// Leaves nothing behind.
	void (*free)(struct disk *disk);
};

struct disk_config {
	uint32_t value_size;
	uint64_t memory;  // for all its buffers and caches
	uint32_t sharers; // how many disks the process has
	// Called from the disk's thread after each errand. May be NULL if there will be none.
	void (*wake)(void *context);
	void *context;
};

struct disk {
	const struct disk_ops *ops;
	struct disk_config config;
	atomic_bool failed; // set after `error`, and before the errand ends
	struct weir_error error;
};

struct disk_maker {
	struct disk *(*make)(
		struct disk_maker *maker, const struct disk_config *config,
		struct weir_error *error);
};
