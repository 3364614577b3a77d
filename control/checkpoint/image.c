#include "control/checkpoint/image.h"

#include "dataplane/base/error.h"

struct visit {
	struct image_writer *writer;
	struct disk *disk;
};

static json_t *write_file(const struct visit *visit, const char *name, struct weir_error *error) {
	const struct image_writer *writer = visit->writer;
	struct blob_writer blob = blob_writer(
		writer->storage, writer->name, "%u-%u-%s", writer->stage, writer->task, name);
	int result = visit->disk->ops->read_file(visit->disk, name, blob_append, &blob, error);
	return blob_finish(&blob, result, error);
}

static int keep_file(void *context, const struct disk_file *file, struct weir_error *error) {
	const struct visit *visit = context;
	struct image_writer *writer = visit->writer;
	json_t *blob =
		file->lasting ? json_incref(json_object_get(writer->earlier, file->name)) : NULL;
	writer->size += file->size;
	writer->written_size += blob == NULL ? file->size : 0;
	if (blob == NULL && (blob = write_file(visit, file->name, error)) == NULL)
		return -1;
	return json_object_set_new(writer->files, file->name, blob) < 0 ? error_no_memory(error)
									: 0;
}

int image_write(
	struct image_writer *writer, const struct cache_image *image, struct weir_error *error) {
	if ((writer->files = json_object()) == NULL)
		return error_no_memory(error);
	return image->disk->ops->each_file(
		image->disk, keep_file, &(struct visit){writer, image->disk}, error);
}

int image_read(
	struct storage *storage, json_t *files, struct disk *disk, struct weir_error *error) {
	struct buffer content = {0};
	const char *name = NULL;
	const json_t *blob = NULL;
	int result = 0;
	json_object_foreach (files, name, blob)
		if (result == 0 && (result = blob_read(storage, blob, &content, error)) == 0)
			result = disk->ops->add_file(disk, name, buffer_bytes(&content), error);
	buffer_free(&content);
	return result < 0 ? -1 : disk->ops->open(disk, error);
}
