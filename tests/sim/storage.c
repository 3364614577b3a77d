// Checkpoint storage in memory. A write that fails may have gone through, as on a real network.
#include "tests/sim/sim.h"

#include <stdlib.h>

struct upload {
	struct list node;
	struct memory *memory;
	char name[STORAGE_NAME_MAX];
	struct buffer bytes;
};

struct memory {
	struct storage storage;
	struct sim *sim;
	struct list objects;
};

static struct upload *find(struct storage *storage, const char *name) {
	LIST_EACH (node, &((struct memory *)storage)->objects)
		if (strcmp(((struct upload *)node)->name, name) == 0)
			return (struct upload *)node;
	return NULL;
}

static int maybe_fail(struct memory *memory, struct weir_error *error) {
	if (!sim_chance(memory->sim, memory->sim->config.weather.storage_failure))
		return 0;
	return weir_fail(error, "simulated storage failure");
}

static struct upload *create(struct storage *storage, const char *name, struct weir_error *error) {
	(void)error;
	struct upload *upload = calloc(1, sizeof(*upload));
	list_init(&upload->node);
	upload->memory = (struct memory *)storage;
	snprintf(upload->name, sizeof(upload->name), "%s", name);
	return upload;
}

static int append(struct upload *upload, struct weir_bytes bytes, struct weir_error *error) {
	(void)error;
	buffer_append(&upload->bytes, bytes.data, bytes.size);
	return 0;
}

static void abandon(struct upload *upload) {
	list_remove(&upload->node);
	buffer_free(&upload->bytes);
	free(upload);
}

static void remove_object(struct storage *storage, const char *name) {
	struct upload *object = find(storage, name);
	if (object != NULL)
		abandon(object);
}

static int finish(struct upload *upload, struct weir_error *error) {
	struct memory *memory = upload->memory;
	if (maybe_fail(memory, error) < 0) {
		abandon(upload);
		return -1;
	}
	remove_object(&memory->storage, upload->name);
	list_append(&memory->objects, &upload->node);
	return maybe_fail(memory, error);
}

static int
claim(struct storage *storage, const char *name, struct weir_bytes bytes,
      struct weir_error *error) {
	if (find(storage, name) != NULL) {
		weir_fail(error, "%s exists", name);
		return STORAGE_TAKEN;
	}
	struct upload *upload = create(storage, name, error);
	append(upload, bytes, error);
	return finish(upload, error);
}

static int read_object(
	struct storage *storage, const char *name, struct buffer *into, struct weir_error *error) {
	const struct upload *object = find(storage, name);
	if (object == NULL) {
		weir_fail(error, "%s is missing", name);
		return STORAGE_MISSING;
	}
	buffer_append(into, object->bytes.data, object->bytes.size);
	return 0;
}

static int
list(struct storage *storage, const char *folder, const char *after, storage_visitor *visit,
     void *context, struct weir_error *error) {
	(void)error;
	LIST_EACH (node, &((struct memory *)storage)->objects)
		if (strncmp(((struct upload *)node)->name, folder, strlen(folder)) == 0 &&
		    (after == NULL || strcmp(((struct upload *)node)->name, after) > 0))
			visit(context, ((struct upload *)node)->name);
	return 0;
}

static void free_storage(struct storage *storage) {
	LIST_EACH (node, &((struct memory *)storage)->objects)
		abandon((struct upload *)node);
	free(storage);
}

struct storage *sim_storage_new(struct sim *sim) {
	static const struct storage_ops ops = {create,  append,        finish,
	                                       abandon, claim,         read_object,
	                                       list,    remove_object, free_storage};
	struct memory *memory = malloc(sizeof(*memory));
	*memory = (struct memory){{&ops, "memory"}, sim};
	list_init(&memory->objects);
	return &memory->storage;
}
