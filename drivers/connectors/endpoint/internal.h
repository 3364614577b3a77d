#pragma once

#include "dataplane/base/units.h"
#include "drivers/connectors/endpoint/crate.h"
#include "drivers/connectors/endpoint/endpoint.h"
#include "drivers/host/alarm.h"

#include <pthread.h>

#define CRATE_FULL (128 * KIB)
#define BYTES_AWAY_MAX MIB
#define CRATES_AWAY_MAX 64

// Used by the side that sends records: the thread of a source, the worker of a sink.
struct dispatch {
	struct crate *open;
	struct letter *spare;
	size_t bytes_away;
	uint32_t crates_away;
};

struct weir_endpoint {
	struct alarm alarm; // the thread's
	struct weir_task *task;
	pthread_t thread;
	bool opened; // the operator has been
	bool has_thread;
	atomic_bool started;
	atomic_bool closed;
	_Alignas(64) struct mailbox sent;
	_Alignas(64) struct mailbox returned;
	_Alignas(64) struct dispatch dispatch;

	// Used by the side that receives.
	_Alignas(64) struct crate *current;
	struct crate_cursor cursor;
	struct crate_view view; // a sink's last event
	bool lull_reported;
	uint32_t last_commit; // that a sink has been given
	struct buffer splits; // a source's, by id
	uint32_t replayed;    // splits whose restored records have gone out
};

extern const struct weir_operator source_adapter;
extern const struct weir_operator sink_adapter;
int source_poll(struct weir_task *task);
int sink_poll(struct weir_task *task);
// Sends what a source's thread has left, and the end of its stream.
int source_finish(struct weir_endpoint *endpoint);

// The parts of `open` and `close` that both adapters share.
struct weir_endpoint *endpoint_new(struct weir_task *task);
int endpoint_open(struct weir_endpoint *endpoint);
void endpoint_close(struct weir_task *task);
// On the worker: lets the thread begin.
void endpoint_start(struct weir_endpoint *endpoint);
// On the thread: waits for news from the worker. Returns 0 or WEIR_CLOSED.
int endpoint_pause(struct weir_endpoint *endpoint);

// NULL, with the task's error set, when out of memory.
struct crate *dispatch_crate(struct weir_endpoint *endpoint);
int dispatch_send(struct weir_endpoint *endpoint);
void dispatch_take_back(struct dispatch *dispatch, struct crate *crate);

static inline bool dispatch_is_full(const struct dispatch *dispatch) {
	return dispatch->bytes_away >= BYTES_AWAY_MAX || dispatch->crates_away >= CRATES_AWAY_MAX;
}

static inline struct crate *crate_from(struct mailbox *box) {
	struct letter *letter = mailbox_take(box);
	return letter != NULL ? OWNER(letter, struct crate, letter) : NULL;
}
