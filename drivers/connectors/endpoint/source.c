// A source on its own thread.
//
// A checkpoint never waits for the thread, which may be blocked. For each split it saves the
// position that came with the crate in hand and the records of that crate that have not gone out.
// Crates still in the queue are simply read again after a restore.
#include "dataplane/base/error.h"
#include "drivers/connectors/endpoint/internal.h"

struct split {
	uint32_t id;
	struct buffer position;
	struct crate_cursor unsent; // records before the position
};

// ---- On the thread ----

static int send_and_wait(struct weir_endpoint *endpoint) {
	if (dispatch_send(endpoint) < 0)
		return -1;
	for (;;) {
		for (struct crate *crate; (crate = crate_from(&endpoint->returned)) != NULL;)
			dispatch_take_back(&endpoint->dispatch, crate);
		if (!dispatch_is_full(&endpoint->dispatch))
			return endpoint->closed ? WEIR_CLOSED : 0;
		if (endpoint_pause(endpoint) == WEIR_CLOSED)
			return WEIR_CLOSED;
	}
}

int weir_send(struct weir_endpoint *endpoint, const struct weir_batch *batch) {
	struct weir_task *task = endpoint->task;
	if (endpoint->closed)
		return WEIR_CLOSED;
	uint64_t largest = batch->records == NULL ? batch->record_size : 0;
	for (uint32_t i = 0; batch->records != NULL && i < batch->count; i++)
		largest = max_u64(
			largest,
			(uint64_t)batch->records[i].key_size + batch->records[i].value_size);
	struct crate *crate = dispatch_crate(endpoint);
	if (crate == NULL || task_check_size(task, largest) < 0)
		return -1;
	crate_add_batch(crate, batch);
	// With no checkpoints, records need not wait for a position.
	if (crate->pieces.size >= CRATE_FULL && !task->info.stage->info.checkpoints)
		return send_and_wait(endpoint);
	return 0;
}

int weir_send_description(struct weir_endpoint *endpoint, struct weir_bytes description) {
	struct crate *crate = dispatch_crate(endpoint);
	if (crate == NULL)
		return -1;
	crate_add_description(crate, 0, description);
	return endpoint->closed ? WEIR_CLOSED : 0;
}

int weir_mark(struct weir_endpoint *endpoint, uint32_t split, struct weir_bytes position) {
	struct crate *crate = dispatch_crate(endpoint);
	if (crate == NULL)
		return -1;
	crate->marked = endpoint->task->info.stage->info.checkpoints;
	crate->number = split;
	buffer_append(&crate->state, position.data, position.size);
	return send_and_wait(endpoint);
}

// Whether the crate holds more than descriptions.
static bool holds_records(const struct crate *crate) {
	struct weir_bytes rest = buffer_bytes(&crate->pieces);
	struct channel_address address;
	for (struct piece piece; piece_load(&rest, &address, &piece);)
		if (!shape_is(piece.shape, LAYOUT_DESCRIPTION))
			return true;
	return false;
}

int source_finish(struct weir_endpoint *endpoint) {
	struct crate *crate = dispatch_crate(endpoint);
	if (crate == NULL)
		return -1;
	if (endpoint->task->info.stage->info.checkpoints && holds_records(crate))
		return weir_fail(
			&endpoint->task->error,
			"the source ended without marking its last records");
	crate->kind = CRATE_END;
	return dispatch_send(endpoint);
}

// ---- On the worker ----

static struct split *splits_of(const struct weir_endpoint *endpoint) {
	return (struct split *)endpoint->splits.data;
}

static uint32_t split_count(const struct weir_endpoint *endpoint) {
	return endpoint->splits.size / sizeof(struct split);
}

// Finds or adds the split and sets its position. NULL when out of memory.
static struct split *
place_split(struct weir_endpoint *endpoint, uint32_t id, struct weir_bytes position) {
	uint32_t count = split_count(endpoint);
	uint32_t low = 0;
	for (uint32_t high = count; low < high;) {
		uint32_t middle = (low + high) / 2;
		if (splits_of(endpoint)[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == count || splits_of(endpoint)[low].id != id) {
		if (buffer_extend(&endpoint->splits, sizeof(struct split)) == NULL)
			return NULL;
		struct split *gap = splits_of(endpoint) + low;
		memmove(gap + 1, gap, (count - low) * sizeof(*gap));
		*gap = (struct split){.id = id};
	}
	struct split *split = splits_of(endpoint) + low;
	split->position.size = 0;
	buffer_append(&split->position, position.data, position.size);
	return split->position.failed ? NULL : split;
}

// Those that the operator saved in `open`.
static int place_first_positions(struct weir_endpoint *endpoint) {
	struct weir_task *task = endpoint->task;
	struct weir_bytes saved = buffer_bytes(&task->saved);
	for (struct weir_entry entry; entry_take(&saved, &entry);)
		if (place_split(endpoint, entry.id, entry.bytes) == NULL)
			return error_no_memory(&task->error);
	buffer_free(&task->saved);
	return 0;
}

// Each entry is the position's size, the position and the unsent records. The operator is shown
// the positions alone.
static int open_source(struct weir_task *task) {
	struct weir_endpoint *endpoint = endpoint_new(task);
	if (endpoint == NULL)
		return -1;
	struct weir_entry *entries = (struct weir_entry *)task->restored_entries.data;
	for (size_t i = 0; i < task->restored_entries.size / sizeof(*entries); i++) {
		struct weir_bytes unsent = entries[i].bytes;
		uint32_t size = 0;
		if (!bytes_read(&unsent, &size, sizeof(size)) || size > unsent.size)
			return weir_fail(&task->error, "the saved position is not a source's");
		entries[i].bytes = (struct weir_bytes){bytes_take(&unsent, size), size};
		struct split *split = place_split(endpoint, entries[i].id, entries[i].bytes);
		if (split == NULL)
			return error_no_memory(&task->error);
		split->unsent.rest = unsent;
	}
	return endpoint_open(endpoint) < 0 ? -1 : place_first_positions(endpoint);
}

static void close_source(struct weir_task *task) {
	struct weir_endpoint *endpoint = task->adapter;
	for (uint32_t i = 0; endpoint != NULL && i < split_count(endpoint); i++)
		buffer_free(&splits_of(endpoint)[i].position);
	if (endpoint != NULL)
		buffer_free(&endpoint->splits);
	endpoint_close(task);
}

int source_poll(struct weir_task *task) {
	struct weir_endpoint *endpoint = task->adapter;
	endpoint_start(endpoint);
	if (mailbox_peek(&endpoint->sent) != NULL)
		weir_wake_at(task, 0);
	return 0;
}

// Returns 1 if it emitted or tried to, 0 at the cursor's end, or -1.
static int emit_from(struct weir_task *task, struct crate_cursor *cursor) {
	struct crate_view view;
	if (!crate_peek(cursor, &view))
		return 0;
	int taken = 1;
	if (!shape_is(view.piece.shape, LAYOUT_DESCRIPTION))
		taken = weir_emit(task, &view.batch);
	else if (
		weir_describe(
			task, (struct weir_bytes){view.records->value, view.records->value_size}) <
		0)
		taken = -1;
	if (taken < 0)
		return -1;
	crate_advance(cursor, &view, taken);
	return 1;
}

static enum weir_step take_next_crate(struct weir_endpoint *endpoint) {
	struct crate *crate = endpoint->current;
	if (crate != NULL && crate->kind == CRATE_END)
		return WEIR_STEP_DONE;
	if (crate != NULL) {
		mailbox_post(&endpoint->returned, &crate->letter);
		bell_ring(&endpoint->alarm.bell);
	}
	if ((endpoint->current = crate = crate_from(&endpoint->sent)) == NULL)
		return WEIR_STEP_WAIT;
	endpoint->cursor = (struct crate_cursor){buffer_bytes(&crate->pieces)};
	if (crate->marked &&
	    place_split(endpoint, crate->number, buffer_bytes(&crate->state)) == NULL)
		return error_no_memory(&endpoint->task->error);
	endpoint->replayed = UINT32_MAX;
	return WEIR_STEP_MORE;
}

static enum weir_step produce(struct weir_task *task) {
	struct weir_endpoint *endpoint = task->adapter;
	int emitted = 0;
	while (endpoint->replayed < split_count(endpoint) &&
	       (emitted = emit_from(task, &splits_of(endpoint)[endpoint->replayed].unsent)) == 0)
		endpoint->replayed++;
	if (emitted == 0)
		emitted = emit_from(task, &endpoint->cursor);
	if (emitted != 0)
		return emitted < 0 ? WEIR_STEP_FAILED : WEIR_STEP_MORE;
	return take_next_crate(endpoint);
}

static int snapshot(struct weir_task *task, uint64_t checkpoint) {
	(void)checkpoint;
	const struct weir_endpoint *endpoint = task->adapter;
	const struct crate *current = endpoint->current;
	struct buffer entry = {0};
	int result = 0;
	for (uint32_t i = 0; i < split_count(endpoint) && result == 0; i++) {
		const struct split *split = &splits_of(endpoint)[i];
		uint32_t size = split->position.size;
		bool in_hand = current != NULL && current->marked && current->number == split->id;
		entry.size = 0;
		buffer_append(&entry, &size, sizeof(size));
		buffer_append(&entry, split->position.data, size);
		crate_save_rest(in_hand ? endpoint->cursor : split->unsent, &entry);
		result = entry.failed ? error_no_memory(&task->error)
				      : weir_save(task, split->id, buffer_bytes(&entry));
	}
	buffer_free(&entry);
	return result;
}

const struct weir_operator source_adapter = {
	.open = open_source,
	.close = close_source,
	.produce = produce,
	.snapshot = snapshot,
};
