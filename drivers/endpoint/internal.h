#pragma once

#include "dataplane/base/list.h"
#include "drivers/endpoint/endpoint.h"
#include "drivers/endpoint/transfer.h"
#include "drivers/os/waiter.h"

#include <pthread.h>

#define TRANSFER_FULL (256 * KIB)
#define BYTES_AWAY_MAX MIB
#define TRANSFERS_AWAY_MAX 64

// The transfers of the side that sends records, which is the thread for a source and the worker for
// a sink.
struct dispatch {
	struct transfer *open;
	struct mpsc_node *spare;
	size_t bytes_away;
	uint32_t transfers_away;
	uint64_t records_away; // to a sink
	uint32_t events_away;  // barriers and commits
};

// A source's positions in one checkpoint, in one allocation with their bytes.
struct positions {
	uint64_t checkpoint;
	size_t count;
	struct weir_entry entries[];
};

// An endpoint serves one attempt at the job. It may outlive that attempt, since a rollback never
// waits for the program. So the thread has a task handle of its own, and reaches the task on the
// worker only under the lock.
struct weir_endpoint {
	struct waiter waiter; // the thread's
	struct weir_task handle;
	struct weir_run run;
	bool is_source;
	uint32_t payload_max; // of an mbuf, however much of that the path carries
	struct task *task;    // NULL once it has been closed; the worker needs no lock
	atomic_uint holders;  // the task, and the program while it has the endpoint open
	atomic_bool claimed;  // a thread is using it
	atomic_bool started;
	atomic_bool closed;
	atomic_bool failed; // released after `failure`
	struct weir_error failure;
	struct positions *_Atomic committed; // until the thread takes them
	uint64_t debloat_target;
	_Atomic uint64_t records_away_max; // see endpoint_limit_records
	atomic_bool input_paused;
	_Atomic uint64_t input_end; // see endpoint_set_input_end; NEVER until it is set
	atomic_uint lag_gauge;

	pthread_t thread; // for `run`
	bool opened;      // the operator's `open` has been called
	bool has_thread;
	uint64_t join_by; // 0 until endpoint_stop
	struct list registry_node;

	_Alignas(64) pthread_mutex_t lock;
	_Alignas(64) struct mpsc_queue sent;
	_Alignas(64) struct mpsc_queue returned;
	_Alignas(64) struct dispatch dispatch;
	// For a sink: limits the bytes in its transfers by how fast its thread gets through them.
	struct debloater debloater;
	// For a source: its task's records_out once it has emitted its restored records.
	uint64_t first_record;

	// Only the endpoint's thread uses these.
	_Alignas(64) bool nonblocking;
	bool finished;
	bool varied; // single records have differed in size
	struct payload_format single_format;
	bool watches_commits;
	uint64_t records_sent;
	enum weir_refusal refusal;
	struct positions *shown;
	// For a source that writes in place. `frames.cursors` is NULL if it does not.
	struct partitioner partitioner;
	struct open_frames frames;
	uint32_t *open_lent_frames; // by channel: its frame's index in the open transfer, plus 1

	// Used by the side that receives.
	_Alignas(64) struct transfer *current;
	struct transfer_cursor cursor;
	struct transfer_view view; // a sink's last event
	struct weir_batch unread;  // by weir_receive_record
	bool idle_reported;
	uint32_t last_commit;       // the latest commit that a sink has been given
	struct buffer splits;       // a source's, by id
	uint32_t replayed;          // splits whose restored records have gone out
	struct positions *saved[2]; // in the last two checkpoints, the later one first
	uint32_t lent_frames_given;
};

extern const struct weir_operator source_adapter;
extern const struct weir_operator sink_adapter;
int source_poll(struct task *task);
int sink_poll(struct task *task);

// ---- endpoint.c ----

// The parts of `open`, `close` and `poll` that both adapters share.
struct weir_endpoint *endpoint_new(struct weir_task *task);
int endpoint_open(struct weir_endpoint *endpoint);
void endpoint_close(struct weir_task *task);
int endpoint_poll(struct weir_endpoint *endpoint);
// From any thread: all calls return WEIR_CLOSED from now on.
void endpoint_shut(struct weir_endpoint *endpoint);
// On the thread, when it is done. Leaving early, or having `failed`, fails the job.
void endpoint_leave(struct weir_endpoint *endpoint, bool failed);
// The last holder frees the endpoint's contents, but not the struct itself.
void endpoint_release(struct weir_endpoint *endpoint);
// On the thread: gives the task a turn.
void endpoint_notify(struct weir_endpoint *endpoint);

// ---- waiting.c: on the thread ----

// Waits until the worker has done something, and returns 0. Returns WEIR_AGAIN if the endpoint must
// not block, and WEIR_CLOSED once it is closed.
int endpoint_pause(struct weir_endpoint *endpoint);
// Makes the descriptor unreadable, unless the worker has done something new.
void endpoint_rearm(struct weir_endpoint *endpoint);

// ---- dispatch.c ----

// NULL when out of memory.
struct transfer *dispatch_transfer(struct dispatch *dispatch);
int dispatch_send(struct weir_endpoint *endpoint, struct weir_error *error);
void dispatch_take_back(struct dispatch *dispatch, struct transfer *transfer);

static inline bool dispatch_is_full(const struct dispatch *dispatch) {
	return dispatch->bytes_away >= BYTES_AWAY_MAX ||
		dispatch->transfers_away >= TRANSFERS_AWAY_MAX;
}

static inline size_t
transfer_weight(const struct weir_endpoint *endpoint, const struct transfer *transfer) {
	return transfer->payloads.size + (size_t)transfer->filled * endpoint->payload_max;
}

static inline struct transfer *transfer_from(struct mpsc_queue *box) {
	struct mpsc_node *queue_node = mpsc_pop(box);
	return queue_node != NULL ? OWNER(queue_node, struct transfer, queue_node) : NULL;
}

// ---- lent_frames.c ----

// Lets a source's thread partition into lent frames, if its stage and its outputs allow.
int lent_frames_init(struct weir_endpoint *endpoint);
// On a source's thread: writes leading records into the open transfer's lent frames. Returns how
// many.
uint32_t lent_frames_write(struct weir_endpoint *endpoint, const struct weir_batch *batch);
// On a source's thread, before the open transfer leaves.
void lent_frames_seal(struct weir_endpoint *endpoint);
// On a source's worker: gives empty lent frames to a transfer that is going back.
void lent_frames_stock(struct weir_endpoint *endpoint, struct transfer *transfer);
// On a source's worker: sends the next lent frames as they are. False if the first needs a copy.
bool lent_frames_send(struct weir_endpoint *endpoint);
// On a sink's worker: whether the batch is worth lending, and as which lent frame.
bool lent_frames_find(
	const struct weir_endpoint *endpoint, const struct weir_batch *batch,
	struct lent_frame *lent_frame);
// On a sink's worker, when the transfer has come back.
void lent_frames_release(struct transfer *transfer);
// On a sink's thread, when the transfer has come.
void lent_frames_fetch(const struct transfer *transfer);
