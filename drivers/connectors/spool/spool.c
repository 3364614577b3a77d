#include "drivers/connectors/spool/spool.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A saved entry, little-endian: this, the target, the heading, and each lot after a saved_lot.
struct saved_spool {
	uint64_t epoch;
	uint64_t committed;
	uint32_t target_size;
	uint32_t heading_size;
};

struct saved_lot {
	uint64_t checkpoint;
	uint64_t size;
};

// Finds or adds it.
static struct lot *lot_of(struct spool *spool, uint64_t checkpoint) {
	struct lot **link = &spool->first;
	while (*link != NULL && (*link)->checkpoint != checkpoint)
		link = &(*link)->next;
	if (*link == NULL && (*link = malloc(sizeof(**link))) != NULL) {
		**link = (struct lot){.checkpoint = checkpoint, .items = spool->spare};
		spool->spare = (struct buffer){0};
	}
	return *link;
}

static int load(struct spool *spool, struct weir_entry entry, struct weir_error *error) {
	static const char malformed[] = "the saved rows are malformed";
	struct weir_bytes rest = entry.bytes;
	struct saved_spool head;
	if (!bytes_read(&rest, &head, sizeof(head)) ||
	    (uint64_t)head.target_size + head.heading_size > rest.size)
		return weir_fail(error, malformed);
	*spool = (struct spool){entry.id, head.epoch, head.committed};
	spool->target =
		strndup((const char *)bytes_take(&rest, head.target_size), head.target_size);
	buffer_append(&spool->heading, bytes_take(&rest, head.heading_size), head.heading_size);
	if (spool->target == NULL || spool->heading.failed)
		return error_no_memory(error);
	for (struct saved_lot saved; rest.size > 0;) {
		if (!bytes_read(&rest, &saved, sizeof(saved)) || saved.size > rest.size)
			return weir_fail(error, malformed);
		struct lot *lot = lot_of(spool, saved.checkpoint);
		if (lot != NULL)
			buffer_append(&lot->items, bytes_take(&rest, saved.size), saved.size);
		if (lot == NULL || lot->items.failed)
			return error_no_memory(error);
		spool->size += saved.size;
	}
	return 0;
}

int spool_start(
	struct spool *spool, struct weir_task *task, const char *target, spool_finisher *finish,
	void *sink) {
	const struct weir_task_info *info = weir_task_info(task);
	*spool = (struct spool){info->index, info->run->epoch, .target = strdup(target)};
	int result = spool->target != NULL ? 0 : error_no_memory(weir_task_error(task));
	const struct weir_entry *entries = NULL;
	size_t count = weir_restored(task, &entries);
	for (size_t i = 0; i < count && result == 0; i++) {
		struct spool restored = {0};
		result = load(&restored, entries[i], weir_task_error(task));
		if (result == 0)
			result = finish(sink, &restored);
		if (result == 0 && restored.writer == spool->writer && restored.target != NULL &&
		    strcmp(restored.target, target) == 0)
			spool->committed = restored.committed;
		spool_free(&restored);
	}
	return result;
}

void spool_free(struct spool *spool) {
	while (spool->first != NULL)
		spool_retire_first(spool);
	buffer_free(&spool->heading);
	buffer_free(&spool->spare);
	buffer_free(&spool->entry);
	free(spool->target);
}

uint8_t *spool_add(struct spool *spool, size_t size) {
	struct lot *lot = size <= UINT32_MAX ? lot_of(spool, LOT_OPEN) : NULL;
	const uint32_t prefix = size;
	uint8_t *room = lot != NULL ? buffer_extend(&lot->items, sizeof(prefix) + size) : NULL;
	if (room == NULL)
		return NULL;
	spool->size += sizeof(prefix) + size;
	return mempcpy(room, &prefix, sizeof(prefix));
}

bool spool_next_item(struct weir_bytes *items, struct weir_bytes *item) {
	uint32_t size = 0;
	if (!bytes_read(items, &size, sizeof(size)))
		return false;
	*item = (struct weir_bytes){bytes_take(items, size), size};
	return item->data != NULL;
}

int spool_seal(struct spool *spool, struct weir_task *task, uint64_t checkpoint) {
	for (struct lot *lot = spool->first; lot != NULL; lot = lot->next)
		if (lot->checkpoint == LOT_OPEN)
			lot->checkpoint = checkpoint;
	if (!weir_stage_info(weir_task_info(task)->stage)->checkpoints)
		return 0;
	struct saved_spool head = {
		spool->epoch, spool->committed, strlen(spool->target), spool->heading.size};
	struct buffer *entry = &spool->entry;
	entry->size = 0;
	buffer_append(entry, &head, sizeof(head));
	buffer_append(entry, spool->target, head.target_size);
	buffer_append(entry, spool->heading.data, head.heading_size);
	for (const struct lot *lot = spool->first; lot != NULL; lot = lot->next) {
		struct saved_lot saved = {lot->checkpoint, lot->items.size};
		buffer_append(entry, &saved, sizeof(saved));
		buffer_append(entry, lot->items.data, lot->items.size);
	}
	return entry->failed ? error_no_memory(weir_task_error(task))
			     : weir_save(task, spool->writer, buffer_bytes(entry));
}

void spool_empty_first(struct spool *spool) {
	spool->size -= spool->first->items.size;
	spool->first->items.size = 0;
}

void spool_retire_first(struct spool *spool) {
	struct lot *lot = spool->first;
	spool_empty_first(spool);
	buffer_free(&spool->spare);
	spool->spare = lot->items;
	spool->committed = lot->checkpoint;
	spool->first = lot->next;
	free(lot);
}

int spool_check_marker(const struct spool *spool, uint64_t marker, struct weir_error *error) {
	if (marker >= spool->committed)
		return 0;
	if (marker != 0)
		return weir_fail(
			error,
			"output is missing: %s had writer %u's rows up to checkpoint %" PRIu64
			", and now has them only up to checkpoint %" PRIu64
			"; restore a savepoint no later than that",
			spool->target, spool->writer, spool->committed, marker);
	log_line(
		LOG_WARNING,
		"%s has no record of writer %u's commits; its rows up to checkpoint %" PRIu64
		" are not written again, and all later ones are",
		spool->target, spool->writer, spool->committed);
	return 0;
}
