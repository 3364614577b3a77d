// A sink on its own thread. Barriers and commits queue up behind the records, and count as done
// when their transfer comes back. So the records in transfers are debloated like those in a
// channel.
#include "dataplane/base/error.h"
#include "drivers/endpoint/internal.h"

// The first limit on the bytes in transfers, until the thread has shown that it can take more.
#define FIRST_LIMIT 256
// A limit is divided into this many transfers, so that room returns in small steps.
#define TRANSFERS_PER_LIMIT 4

// ---- On the worker ----

static int open_sink(struct weir_task *task) {
	struct weir_endpoint *endpoint = endpoint_new(task);
	if (endpoint == NULL)
		return -1;
	const struct debloater *input = &task->task->debloater;
	debloat_init(&endpoint->debloater, input->target, input->period, input->payload_max);
	// Without checkpoints, no barrier has to get through to a program that starts to receive
	// late.
	bool starts_small = endpoint->handle.op->run != NULL || task->info.stage->info.checkpoints;
	endpoint->debloater.limit =
		input->target != 0 && starts_small ? FIRST_LIMIT : BYTES_AWAY_MAX;
	return endpoint_open(endpoint);
}

static uint64_t records_away_max(const struct weir_endpoint *endpoint) {
	return atomic_load_explicit(&endpoint->records_away_max, memory_order_relaxed);
}

// A sink that limits its records learns at a barrier or a commit how many more it should take.
static bool is_paused(const struct weir_endpoint *endpoint) {
	return (atomic_load_explicit(&endpoint->input_paused, memory_order_relaxed) ||
	        (endpoint->dispatch.events_away > 0 && records_away_max(endpoint) != UINT64_MAX)) &&
		!task_must_align(endpoint->task);
}

static bool is_full(const struct weir_endpoint *endpoint) {
	const struct dispatch *dispatch = &endpoint->dispatch;
	return dispatch_is_full(dispatch) || dispatch->bytes_away >= endpoint->debloater.limit ||
		dispatch->records_away >= records_away_max(endpoint) || is_paused(endpoint);
}

// The task's input channels are held to the same limit. They would otherwise grow with each burst
// in which the thread takes records.
static void measure_thread(struct weir_endpoint *endpoint, const struct transfer *transfer) {
	struct debloater *own = &endpoint->debloater;
	own->bytes += transfer->weight;
	debloat_update(own, transfer->time, 1);
	uint64_t records = min_u64(records_away_max(endpoint), UINT32_MAX);
	endpoint->task->debloater.ceiling =
		min_u64(own->limit, records * (transfer->weight / transfer->records + 1));
}

int sink_poll(struct task *task) {
	struct weir_endpoint *endpoint = task->handle.data;
	struct dispatch *dispatch = &endpoint->dispatch;
	if (endpoint_poll(endpoint) < 0)
		return -1;
	for (struct transfer *transfer; (transfer = transfer_from(&endpoint->returned)) != NULL;) {
		if (transfer->kind == TRANSFER_BARRIER)
			barrier_operator_done(task, transfer->number, &transfer->state);
		else if (transfer->kind == TRANSFER_COMMIT)
			task_set_committed(task, transfer->number);
		else if (transfer->records > 0)
			measure_thread(endpoint, transfer);
		dispatch->events_away -= transfer->kind != TRANSFER_RECORDS;
		lent_frames_release(transfer);
		dispatch_take_back(dispatch, transfer);
	}
	// A sink whose thread cannot keep up counts as busy, so that the diagnosis names it.
	weir_work_until(&task->handle, is_full(endpoint) || task_awaits_commit(task) ? NEVER : 0);
	return dispatch->transfers_away == 0 ? dispatch_send(endpoint, &task->handle.error) : 0;
}

static struct transfer *open_transfer(struct weir_endpoint *endpoint) {
	struct transfer *transfer = dispatch_transfer(&endpoint->dispatch);
	if (transfer == NULL)
		error_no_memory(&endpoint->task->handle.error);
	return transfer;
}

static struct transfer *next_transfer(struct weir_endpoint *endpoint) {
	return dispatch_send(endpoint, &endpoint->task->handle.error) == 0 ? open_transfer(endpoint)
									   : NULL;
}

// Returns the transfer that the lent frame went into, or NULL.
static struct transfer *
lend(struct weir_endpoint *endpoint, struct transfer *transfer, struct lent_frame lent_frame,
     uint32_t channel) {
	if (transfer->payloads.size > 0 && (transfer = next_transfer(endpoint)) == NULL)
		return NULL;
	buffer_append(&transfer->lent_frames, &lent_frame, sizeof(lent_frame));
	if (transfer->lent_frames.failed) {
		error_no_memory(&endpoint->task->handle.error);
		return NULL;
	}
	reader_keep_frame(&endpoint->task->inputs[channel], lent_frame.payload);
	transfer->filled++;
	return transfer;
}

// How many of the batch's records reach `size` bytes, and at least one.
static uint32_t records_within(const struct weir_batch *batch, uint64_t size) {
	if (size >= TRANSFER_FULL)
		return batch->count;
	uint32_t count = 0;
	for (uint64_t sum = 0; count < batch->count && sum <= size; count++)
		sum += record_size(weir_batch_at(batch, count)) + 1;
	return count;
}

// Adds records until the open transfer is full, and then sends it. Returns how many, or -1.
static int add_records(struct weir_endpoint *endpoint, const struct weir_batch *batch) {
	const uint64_t size_max =
		min_u64(endpoint->debloater.limit / TRANSFERS_PER_LIMIT, TRANSFER_FULL);
	const uint64_t records_max = records_away_max(endpoint) / TRANSFERS_PER_LIMIT;
	const struct weir_batch part = weir_batch_slice(
		batch, 0, clamp_u64(records_max, 1, records_within(batch, size_max)));
	struct transfer *transfer = open_transfer(endpoint);
	struct lent_frame lent_frame;
	if (transfer != NULL && part.count == batch->count &&
	    lent_frames_find(endpoint, batch, &lent_frame))
		transfer = lend(endpoint, transfer, lent_frame, batch->channel);
	else if (transfer != NULL)
		transfer_add_batch(transfer, &part);
	if (transfer == NULL)
		return -1;
	transfer->records += part.count;
	bool full = transfer_weight(endpoint, transfer) >= size_max ||
		transfer->records >= records_max || transfer->payloads.failed;
	return full && dispatch_send(endpoint, &endpoint->task->handle.error) < 0 ? -1
										  : (int)part.count;
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	struct weir_endpoint *endpoint = task->data;
	int taken = is_paused(endpoint) ? 0 : add_records(endpoint, batch);
	if (is_full(endpoint))
		weir_work_until(task, NEVER);
	return taken;
}

static int describe(struct weir_task *task, uint32_t input, struct weir_bytes description) {
	struct transfer *transfer = open_transfer(task->data);
	if (transfer != NULL)
		transfer_add_description(transfer, input, description);
	return transfer != NULL ? 0 : -1;
}

static int
send_event(struct weir_endpoint *endpoint, enum transfer_kind kind, uint64_t checkpoint) {
	struct transfer *transfer = next_transfer(endpoint);
	if (transfer == NULL)
		return -1;
	transfer->kind = kind;
	transfer->number = checkpoint;
	endpoint->dispatch.events_away++;
	return dispatch_send(endpoint, &endpoint->task->handle.error);
}

static int snapshot(struct weir_task *task, uint64_t checkpoint) {
	return send_event(task->data, TRANSFER_BARRIER, checkpoint);
}

static int commit(struct weir_task *task, uint64_t checkpoint) {
	return send_event(task->data, TRANSFER_COMMIT, checkpoint);
}

const struct weir_operator sink_adapter = {
	.open = open_sink,
	.close = endpoint_close,
	.process = process,
	.describe = describe,
	.snapshot = snapshot,
	.commit = commit,
};

// ---- On the thread ----

static void return_transfer(struct weir_endpoint *endpoint) {
	struct transfer *transfer = endpoint->current;
	if (transfer == NULL)
		return;
	if (transfer->kind == TRANSFER_BARRIER) {
		buffer_free(&transfer->state);
		transfer->state = endpoint->handle.saved;
		endpoint->handle.saved = (struct buffer){0};
		endpoint->handle.saving = false;
	}
	transfer->time = weir_now(&endpoint->handle) - transfer->time;
	endpoint->current = NULL;
	mpsc_push(&endpoint->returned, &transfer->queue_node);
	endpoint_notify(endpoint);
}

static bool next_in_transfer(struct weir_endpoint *endpoint, struct weir_event *event) {
	struct transfer_view *view = &endpoint->view;
	if (endpoint->unread.count > 0) {
		*event = (struct weir_event){WEIR_RECORDS, .batch = endpoint->unread};
		endpoint->unread.count = 0;
		return true;
	}
	if (!transfer_peek(&endpoint->cursor, view))
		return false;
	transfer_advance(&endpoint->cursor, view, view->batch.count);
	if (format_is(view->payload.format, LAYOUT_DESCRIPTION))
		*event = (struct weir_event){
			WEIR_DESCRIPTION,
			.description = {view->records->value, view->records->value_size},
			.input = view->address.channel};
	else
		*event = (struct weir_event){WEIR_RECORDS, .batch = view->batch};
	return true;
}

int weir_receive(struct weir_endpoint *endpoint, struct weir_event *event) {
	if (endpoint->is_source)
		return weir_fail(
			&endpoint->handle.error, "this is a source's endpoint, which only sends");
	while (!endpoint->closed) {
		if (next_in_transfer(endpoint, event))
			return 0;
		return_transfer(endpoint);
		struct transfer *transfer = endpoint->current = transfer_from(&endpoint->sent);
		if (transfer == NULL && !endpoint->idle_reported) {
			endpoint->idle_reported = true;
			*event = (struct weir_event){WEIR_LULL};
			return 0;
		}
		if (transfer == NULL) {
			if (endpoint_pause(endpoint) == WEIR_AGAIN)
				return WEIR_AGAIN;
			continue;
		}
		endpoint->idle_reported = false;
		transfer->time = weir_now(&endpoint->handle);
		endpoint->cursor = transfer_start(transfer);
		lent_frames_fetch(transfer);
		endpoint->handle.saving = transfer->kind == TRANSFER_BARRIER;
		if (transfer->kind == TRANSFER_COMMIT)
			endpoint->last_commit = transfer->number;
		if (transfer->kind != TRANSFER_RECORDS) {
			*event = (struct weir_event){
				transfer->kind == TRANSFER_BARRIER ? WEIR_BARRIER : WEIR_COMMIT,
				.checkpoint = transfer->number};
			return 0;
		}
	}
	return WEIR_CLOSED;
}

void weir_await_commit(struct weir_endpoint *endpoint) {
	pthread_mutex_lock(&endpoint->lock);
	if (endpoint->task != NULL && !endpoint->is_source &&
	    endpoint->handle.info.stage->info.checkpoints)
		task_request_commit(endpoint->task, endpoint->last_commit);
	pthread_mutex_unlock(&endpoint->lock);
}

uint64_t endpoint_debloat_target(const struct weir_endpoint *endpoint) {
	return endpoint->debloat_target;
}

// A lower limit shows at the next record, and a higher one when the current transfer returns.
void endpoint_limit_records(struct weir_endpoint *endpoint, uint64_t records) {
	endpoint->records_away_max = records;
}

void endpoint_pause_input(struct weir_endpoint *endpoint, bool paused) {
	endpoint->input_paused = paused;
}

void endpoint_set_wait(struct weir_endpoint *endpoint, enum sink_wait wait) {
	pthread_mutex_lock(&endpoint->lock);
	if (endpoint->task != NULL) {
		struct sink_counters *counters = &endpoint->task->counters.sink;
		uint64_t now = weir_now(&endpoint->handle);
		uint64_t since = counter_get(&counters->since);
		counter_add(
			&counters->time[counter_get(&counters->wait)],
			since != 0 ? now - since : 0);
		counter_set(&counters->since, now);
		counter_set(&counters->wait, wait);
	}
	pthread_mutex_unlock(&endpoint->lock);
}

void endpoint_count_write(struct weir_endpoint *endpoint, uint64_t records) {
	pthread_mutex_lock(&endpoint->lock);
	if (endpoint->task != NULL) {
		counter_add(&endpoint->task->counters.sink.writes, 1);
		counter_add(&endpoint->task->counters.sink.written, records);
	}
	pthread_mutex_unlock(&endpoint->lock);
}

int weir_receive_record(
	struct weir_endpoint *endpoint, struct weir_record *record, struct weir_event *event) {
	struct weir_batch *unread = &endpoint->unread;
	if (unread->count == 0 || atomic_load_explicit(&endpoint->closed, memory_order_relaxed)) {
		int result = weir_receive(endpoint, event);
		if (result != 0 || event->kind != WEIR_RECORDS)
			return result;
		*unread = event->batch;
	}
	*record = weir_batch_at(unread, 0);
	unread->count--;
	if (unread->records != NULL)
		unread->records++;
	else
		unread->packed += unread->record_size;
	return 1;
}
