// A disk: its thread, its errands and its folders.
#include "drivers/state/rocksdb.h"

#include "dataplane/base/error.h"
#include "drivers/state/database.h"
#include "drivers/state/files.h"

#include "drivers/os/threads.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct rocksdb_disk {
	struct disk disk;
	struct mpsc_queue errands;
	sem_t posted; // once for each errand, and once to stop
	atomic_bool closing;
	pthread_t thread;
	pthread_mutex_t lock; // for `saved`, which the worker never touches
	pthread_cond_t saved;

	struct database *database; // NULL while it has no keys
	uint32_t era;
	uint32_t saves_asked; // by the worker
	uint32_t saves_done;
	bool has_image;
	char path[WORKSPACE_PATH_MAX + 32];
	char image_path[WORKSPACE_PATH_MAX + 32];
};

static struct rocksdb_disk *own(struct disk *disk) {
	return (struct rocksdb_disk *)disk;
}

static int open_database(struct disk *base, struct weir_error *error) {
	struct rocksdb_disk *disk = own(base);
	if (disk->database == NULL)
		disk->database = database_open(disk->path, &base->config, error);
	return disk->database != NULL ? 0 : -1;
}

static void drop_database(struct rocksdb_disk *disk) {
	database_close(disk->database);
	disk->database = NULL;
	remove_tree(disk->path);
}

static int load(struct disk *disk, struct weir_bytes entries, struct weir_error *error) {
	return open_database(disk, error) < 0 ? -1
					      : database_put(own(disk)->database, entries, error);
}

static int fetch(struct disk *disk, struct buffer *entries, struct weir_error *error) {
	return own(disk)->database != NULL ? database_fetch(own(disk)->database, entries, error)
					   : 0;
}

static int store(void *disk, struct weir_bytes entries, struct weir_error *error) {
	return own(disk)->closing ? weir_fail(error, "the task has ended")
				  : load(disk, entries, error);
}

static int
read_entries(struct database *database, struct errand *errand, struct weir_error *error) {
	if (errand->kind == ERRAND_FETCH)
		return database != NULL ? database_fetch(database, &errand->entries, error) : 0;
	errand->entries.size = 0;
	if (database == NULL)
		return 0;
	if (errand->kind == ERRAND_FIRST_KEYS)
		database_rewind(database);
	return database_scan(database, &errand->entries, error);
}

static int save(struct rocksdb_disk *disk, struct weir_error *error) {
	remove_tree(disk->image_path); // of a checkpoint that was given up
	disk->has_image = disk->database != NULL;
	return disk->has_image ? database_save(disk->database, disk->image_path, error) : 0;
}

static void run_errand(struct rocksdb_disk *disk, struct errand *errand) {
	struct weir_error *error = &disk->disk.error;
	int result = disk->disk.failed ? -1 : 0;
	if (errand->era != disk->era)
		drop_database(disk);
	disk->era = errand->era;
	if (errand->kind == ERRAND_WRITE || errand->kind == ERRAND_SAVE) {
		if (result == 0)
			result = keyed_write(errand->table, errand->base, store, disk, error);
		keyed_release(errand->table);
	} else if (result == 0) {
		result = read_entries(disk->database, errand, error);
	}
	if (result == 0 && errand->kind == ERRAND_SAVE)
		result = save(disk, error);
	disk->disk.failed = result < 0;
}

static void *serve(void *argument) {
	struct rocksdb_disk *disk = argument;
	for (;;) {
		if (sem_wait(&disk->posted) < 0)
			continue;
		struct mpsc_node *queue_node = mpsc_pop(&disk->errands);
		if (queue_node == NULL)
			return NULL;
		struct errand *errand = (struct errand *)queue_node;
		run_errand(disk, errand);
		bool is_save = errand->kind == ERRAND_SAVE;
		errand->busy = false;
		disk->disk.config.wake(disk->disk.config.context);
		if (!is_save)
			continue;
		pthread_mutex_lock(&disk->lock);
		disk->saves_done++;
		pthread_cond_broadcast(&disk->saved);
		pthread_mutex_unlock(&disk->lock);
	}
}

static void submit(struct disk *disk, struct errand *errand) {
	if (errand->kind == ERRAND_SAVE)
		own(disk)->saves_asked++;
	mpsc_push(&own(disk)->errands, &errand->queue_node);
	sem_post(&own(disk)->posted);
}

static int
each_file(struct disk *base, disk_file_visitor *visit, void *context, struct weir_error *error) {
	struct rocksdb_disk *disk = own(base);
	pthread_mutex_lock(&disk->lock);
	while (disk->saves_done != disk->saves_asked)
		pthread_cond_wait(&disk->saved, &disk->lock);
	pthread_mutex_unlock(&disk->lock);
	if (base->failed) {
		*error = base->error;
		return -1;
	}
	int result = disk->has_image ? files_each(disk->image_path, visit, context, error) : 0;
	remove_tree(disk->image_path);
	return result;
}

static int read_file(
	struct disk *disk, const char *name, keyed_sink *sink, void *context,
	struct weir_error *error) {
	return files_read(own(disk)->image_path, name, sink, context, error);
}

static int
add_file(struct disk *disk, const char *name, struct weir_bytes content, struct weir_error *error) {
	return files_add(own(disk)->path, name, content, error);
}

static int unload(struct disk *disk, keyed_sink *sink, void *context, struct weir_error *error) {
	if (open_database(disk, error) < 0)
		return -1;
	struct buffer entries = {0};
	int result = 0;
	database_rewind(own(disk)->database);
	while (result == 0 && (result = database_scan(own(disk)->database, &entries, error)) == 0 &&
	       entries.size > 0)
		result = sink(context, buffer_bytes(&entries), error);
	buffer_free(&entries);
	return result;
}

static void free_disk(struct disk *base) {
	struct rocksdb_disk *disk = own(base);
	disk->closing = true;
	sem_post(&disk->posted);
	pthread_join(disk->thread, NULL);
	drop_database(disk);
	remove_tree(disk->image_path);
	sem_destroy(&disk->posted);
	free(disk);
}

static const struct disk_ops rocksdb_ops = {
	.submit = submit,
	.each_file = each_file,
	.read_file = read_file,
	.add_file = add_file,
	.open = open_database,
	.load = load,
	.fetch = fetch,
	.unload = unload,
	.free = free_disk,
};

static struct disk *
make_disk(struct disk_maker *maker, const struct disk_config *config, struct weir_error *error) {
	struct workspace *workspace = &((struct rocksdb_maker *)maker)->workspace;
	if (workspace_open(workspace, error) < 0)
		return NULL;
	struct rocksdb_disk *disk = malloc(sizeof(*disk));
	if (disk == NULL) {
		error_no_memory(error);
		return NULL;
	}
	*disk = (struct rocksdb_disk){
		{&rocksdb_ops, *config},
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.saved = PTHREAD_COND_INITIALIZER,
		.era = FIRST_ERA};
	uint32_t number = workspace->next_number++;
	snprintf(disk->path, sizeof(disk->path), "%s/%u", workspace->path, number);
	snprintf(
		disk->image_path, sizeof(disk->image_path), "%s/%u-image", workspace->path, number);
	sem_init(&disk->posted, 0, 0);
	if (thread_start(&disk->thread, "weir-state", serve, disk, error) < 0) {
		free(disk);
		return NULL;
	}
	return &disk->disk;
}

int rocksdb_check(struct weir_error *error) {
	(void)error;
	return 0;
}

void rocksdb_maker_init(struct rocksdb_maker *maker, const char *parent) {
	*maker = (struct rocksdb_maker){{make_disk}, {parent}};
}

void rocksdb_maker_close(struct rocksdb_maker *maker) {
	workspace_close(&maker->workspace);
}
