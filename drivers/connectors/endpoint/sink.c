// A sink on its own thread. Barriers and commits queue up behind the records, and count as done
// when their crate comes back.
#include "dataplane/base/error.h"
#include "dataplane/worker/worker.h"
#include "drivers/connectors/endpoint/internal.h"

// ---- On the worker ----

static int open_sink(struct weir_task *task) {
	struct weir_endpoint *endpoint = endpoint_new(task);
	return endpoint != NULL ? endpoint_open(endpoint) : -1;
}

// An aligned barrier queues behind records, so a sink that awaits a commit must take those.
static bool is_held(const struct weir_task *task) {
	const struct barriers *barriers = &task->barriers;
	bool barrier_due = task->worker->seen.trigger >> 8 > barriers->id ||
		barriers->phase == BARRIER_ALIGNING;
	return task->commit_asked < counter_get(&task->counters.awaited_commit) && !barrier_due;
}

int sink_poll(struct weir_task *task) {
	struct weir_endpoint *endpoint = task->adapter;
	struct dispatch *dispatch = &endpoint->dispatch;
	if (endpoint_poll(endpoint) < 0)
		return -1;
	for (struct crate *crate; (crate = crate_from(&endpoint->returned)) != NULL;) {
		if (crate->kind == CRATE_BARRIER)
			barrier_operator_done(task, crate->number, &crate->state);
		else if (crate->kind == CRATE_COMMIT)
			task_set_committed(task, crate->number);
		slabs_release(crate);
		dispatch_take_back(dispatch, crate);
	}
	// A sink that cannot keep up is busy, not waiting.
	weir_work_until(task, dispatch_is_full(dispatch) || is_held(task) ? NEVER : 0);
	return dispatch->crates_away == 0 ? dispatch_send(endpoint, &task->error) : 0;
}

static struct crate *open_crate(struct weir_endpoint *endpoint) {
	struct crate *crate = dispatch_crate(&endpoint->dispatch);
	if (crate == NULL)
		error_no_memory(&endpoint->task->error);
	return crate;
}

static struct crate *next_crate(struct weir_endpoint *endpoint) {
	return dispatch_send(endpoint, &endpoint->task->error) == 0 ? open_crate(endpoint) : NULL;
}

// Returns the crate that the slab went into, or NULL.
static struct crate *
lend(struct weir_endpoint *endpoint, struct crate *crate, struct slab slab, uint32_t channel) {
	if (crate->pieces.size > 0 && (crate = next_crate(endpoint)) == NULL)
		return NULL;
	buffer_append(&crate->slabs, &slab, sizeof(slab));
	if (crate->slabs.failed) {
		error_no_memory(&endpoint->task->error);
		return NULL;
	}
	slabs_retain(&endpoint->task->inputs[channel], &slab);
	crate->filled++;
	return crate;
}

static int process(struct weir_task *task, const struct weir_batch *batch) {
	struct weir_endpoint *endpoint = task->adapter;
	struct crate *crate = open_crate(endpoint);
	struct slab slab;
	if (crate != NULL && slabs_find(endpoint, batch, &slab))
		crate = lend(endpoint, crate, slab, batch->channel);
	else if (crate != NULL)
		crate_add_batch(crate, batch);
	if (crate == NULL ||
	    ((crate_weight(endpoint, crate) >= CRATE_FULL || crate->pieces.failed) &&
	     dispatch_send(endpoint, &task->error) < 0))
		return -1;
	if (dispatch_is_full(&endpoint->dispatch))
		weir_work_until(task, NEVER);
	return (int)batch->count;
}

static int describe(struct weir_task *task, uint32_t input, struct weir_bytes description) {
	struct crate *crate = open_crate(task->adapter);
	if (crate != NULL)
		crate_add_description(crate, input, description);
	return crate != NULL ? 0 : -1;
}

static int send_event(struct weir_endpoint *endpoint, enum crate_kind kind, uint64_t checkpoint) {
	struct crate *crate = next_crate(endpoint);
	if (crate == NULL)
		return -1;
	crate->kind = kind;
	crate->number = checkpoint;
	return dispatch_send(endpoint, &endpoint->task->error);
}

static int snapshot(struct weir_task *task, uint64_t checkpoint) {
	return send_event(task->adapter, CRATE_BARRIER, checkpoint);
}

static int commit(struct weir_task *task, uint64_t checkpoint) {
	return send_event(task->adapter, CRATE_COMMIT, checkpoint);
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

static void return_crate(struct weir_endpoint *endpoint) {
	struct crate *crate = endpoint->current;
	if (crate == NULL)
		return;
	if (crate->kind == CRATE_BARRIER) {
		buffer_free(&crate->state);
		crate->state = endpoint->face.saved;
		endpoint->face.saved = (struct buffer){0};
		endpoint->face.saving = false;
	}
	endpoint->current = NULL;
	mailbox_post(&endpoint->returned, &crate->letter);
	endpoint_poke(endpoint);
}

static bool next_in_crate(struct weir_endpoint *endpoint, struct weir_event *event) {
	struct crate_view *view = &endpoint->view;
	if (endpoint->unread.count > 0) {
		*event = (struct weir_event){WEIR_RECORDS, .batch = endpoint->unread};
		endpoint->unread.count = 0;
		return true;
	}
	if (!crate_peek(&endpoint->cursor, view))
		return false;
	crate_advance(&endpoint->cursor, view, view->batch.count);
	if (shape_is(view->piece.shape, LAYOUT_DESCRIPTION))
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
			&endpoint->face.error, "this is a source's endpoint, which only sends");
	while (!endpoint->closed) {
		if (next_in_crate(endpoint, event))
			return 0;
		return_crate(endpoint);
		struct crate *crate = endpoint->current = crate_from(&endpoint->sent);
		if (crate == NULL && !endpoint->lull_reported) {
			endpoint->lull_reported = true;
			*event = (struct weir_event){WEIR_LULL};
			return 0;
		}
		if (crate == NULL) {
			if (endpoint_pause(endpoint) == WEIR_AGAIN)
				return WEIR_AGAIN;
			continue;
		}
		endpoint->lull_reported = false;
		endpoint->cursor = crate_start(crate);
		slabs_fetch(crate);
		endpoint->face.saving = crate->kind == CRATE_BARRIER;
		if (crate->kind == CRATE_COMMIT)
			endpoint->last_commit = crate->number;
		if (crate->kind != CRATE_RECORDS) {
			*event = (struct weir_event){
				crate->kind == CRATE_BARRIER ? WEIR_BARRIER : WEIR_COMMIT,
				.checkpoint = crate->number};
			return 0;
		}
	}
	return WEIR_CLOSED;
}

void weir_await_commit(struct weir_endpoint *endpoint) {
	pthread_mutex_lock(&endpoint->lock);
	struct weir_task *task = endpoint->task;
	if (task != NULL && !endpoint->is_source && task->info.stage->info.checkpoints &&
	    counter_get(&task->counters.awaited_commit) <= endpoint->last_commit) {
		counter_set(&task->counters.awaited_commit, endpoint->last_commit + 1);
		bell_ring(task->worker->hub.config.control);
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
