#pragma once

#include "dataplane/base/list.h"
#include "drivers/connectors/endpoint/crate.h"
#include "drivers/connectors/endpoint/endpoint.h"
#include "drivers/host/alarm.h"

#include <pthread.h>

#define CRATE_FULL (256 * KIB)
#define BYTES_AWAY_MAX MIB
#define CRATES_AWAY_MAX 64

// Used by the side that sends records: the thread of a source, the worker of a sink.
struct dispatch {
	struct crate *open;
	struct letter *spare;
	size_t bytes_away;
	uint32_t crates_away;
};

// A source's positions in one checkpoint, in one allocation with their bytes.
struct positions {
	uint64_t checkpoint;
	size_t count;
	struct weir_entry entries[];
};

// It serves one attempt at the job, and may outlive it: a rollback never waits for the program. So
// the thread is shown a task of its own, the face, and reaches the real one only under the lock.
struct weir_endpoint {
	struct alarm alarm; // the thread's
	struct weir_task face;
	struct weir_run run;
	bool is_source;
	uint32_t payload_max;
	struct weir_task *task; // NULL once it has been closed; the worker needs no lock
	atomic_uint holders;    // the task, and the program while it has the endpoint open
	atomic_bool claimed;    // a thread is using it
	atomic_bool started;
	atomic_bool closed;
	atomic_bool failed; // released after `failure`
	struct weir_error failure;
	struct positions *_Atomic committed; // until the thread takes them

	pthread_t thread; // for `run`
	bool opened;      // the operator has been
	bool has_thread;
	struct list dock_node;

	_Alignas(64) pthread_mutex_t lock;
	_Alignas(64) struct mailbox sent;
	_Alignas(64) struct mailbox returned;
	_Alignas(64) struct dispatch dispatch;

	// The thread's.
	_Alignas(64) bool nonblocking;
	bool finished;
	bool varied; // single records have differed in size
	struct wire_shape single_shape;
	bool watches_commits;
	enum weir_refusal refusal;
	struct positions *shown;
	uint32_t *open_slabs; // by channel: one more than the index of the slab being filled

	// Used by the side that receives.
	_Alignas(64) struct crate *current;
	struct crate_cursor cursor;
	struct crate_view view;   // a sink's last event
	struct weir_batch unread; // by weir_receive_record
	bool lull_reported;
	uint32_t last_commit;       // that a sink has been given
	struct buffer splits;       // a source's, by id
	uint32_t replayed;          // splits whose restored records have gone out
	struct positions *saved[2]; // in the last two checkpoints, the later one first
	uint32_t slabs_given;
};

extern const struct weir_operator source_adapter;
extern const struct weir_operator sink_adapter;
int source_poll(struct weir_task *task);
int sink_poll(struct weir_task *task);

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
// The last holder frees all but the struct itself.
void endpoint_release(struct weir_endpoint *endpoint);
// On the thread: gives the task a turn.
void endpoint_poke(struct weir_endpoint *endpoint);

// ---- waiting.c: on the thread ----

// Waits for news from the worker and returns 0; or WEIR_AGAIN if it must not block; or WEIR_CLOSED.
int endpoint_pause(struct weir_endpoint *endpoint);
// Leaves the descriptor readable only if there is news.
void endpoint_rearm(struct weir_endpoint *endpoint);

// ---- dispatch.c ----

// NULL when out of memory.
struct crate *dispatch_crate(struct dispatch *dispatch);
int dispatch_send(struct weir_endpoint *endpoint, struct weir_error *error);
void dispatch_take_back(struct dispatch *dispatch, struct crate *crate);

static inline bool dispatch_is_full(const struct dispatch *dispatch) {
	return dispatch->bytes_away >= BYTES_AWAY_MAX || dispatch->crates_away >= CRATES_AWAY_MAX;
}

static inline size_t crate_weight(const struct weir_endpoint *endpoint, const struct crate *crate) {
	return crate->pieces.size + (size_t)crate->filled * endpoint->payload_max;
}

static inline struct crate *crate_from(struct mailbox *box) {
	struct letter *letter = mailbox_take(box);
	return letter != NULL ? OWNER(letter, struct crate, letter) : NULL;
}

// ---- slabs.c ----

// Lets a source's thread partition into slabs, if its stage and its outputs allow.
int slabs_init(struct weir_endpoint *endpoint);
// On a source's thread: writes leading records into the open crate's slabs. Returns how many.
uint32_t slabs_write(struct weir_endpoint *endpoint, const struct weir_batch *batch);
// On a source's thread, before the open crate leaves.
void slabs_seal(struct weir_endpoint *endpoint);
// On a source's worker: gives empty slabs to a crate that is going back.
void slabs_stock(struct weir_endpoint *endpoint, struct crate *crate);
// On a source's worker: sends the next slabs as they are. False if the first needs a copy.
bool slabs_send(struct weir_endpoint *endpoint);
// On a sink's worker: whether the batch is worth lending, and as which slab.
bool slabs_find(
	const struct weir_endpoint *endpoint, const struct weir_batch *batch, struct slab *slab);
// Keeps the slab's frame for the thread, until slabs_release when its crate has come back.
void slabs_retain(struct input_channel *channel, const struct slab *slab);
void slabs_release(struct crate *crate);
// On a sink's thread, when the crate has come.
void slabs_fetch(const struct crate *crate);
