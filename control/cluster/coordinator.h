// The first node's lead through one attempt: it claims an epoch, has every node open its tasks at
// the same checkpoint, takes checkpoints one at a time, and ends the job with a last one.
//
// A job without checkpoints also ends with one, which is kept nowhere: that is when its sinks
// commit.
#pragma once

#include "control/checkpoint/ledger.h"
#include "control/cluster/member.h"

enum lead_phase {
	LEAD_GATHERING,
	LEAD_CLAIMING,
	LEAD_OPENING,
	LEAD_BEGINNING, // logging a new run
	LEAD_RUNNING,
	LEAD_SUCCEEDING,
	LEAD_ENDING,
};

enum round_phase { ROUND_NONE, ROUND_COLLECTING, ROUND_LOGGING, ROUND_COMMITTING, ROUND_EXPORTING };

// The checkpoint under way.
struct round {
	enum round_phase phase;
	uint32_t id;
	bool is_last;
	uint64_t triggered_at;
	uint32_t acks;
	uint32_t committed_nodes;
	json_t *saved;   // by stage name, an array of what each task saved
	json_t *entry;   // in the history
	json_t *request; // that it serves, or NULL
};

struct coordinator {
	struct member *member;
	enum lead_phase phase;
	uint32_t awaited; // nodes that have yet to report on this phase
	json_t *facts;    // by node name
	char survivors_run[17];

	// These belong to a chore while `storing` is set.
	bool storing;
	struct ledger ledger;
	json_t *record; // the run as this epoch continues it
	json_t *facts_blob;
	bool new_run;
	bool uncertain; // a failed write may have reached the log, so nothing may be pruned

	struct round round;
	uint32_t task_count;
	uint32_t last_id;
	uint32_t last_committed; // in this epoch
	uint32_t awaited_commit; // by a full sink; until then, checkpoints are due at once
	uint64_t trigger_at;     // the next periodic one
	uint64_t pause_until;
	uint32_t failures; // in a row
	json_t *requests;  // savepoints and stops that wait their turn
	uint32_t done_nodes;
	uint64_t tallies[STAGES_MAX * WEIR_TALLIES];
};

// NULL when out of memory.
struct coordinator *coordinator_new(struct member *member);
void coordinator_free(struct coordinator *coordinator);
void coordinator_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message);
uint64_t coordinator_poll(struct coordinator *coordinator);
// Ends the member, given the ledger's record of a finished run.
void coordinator_found_finished(struct member *member, const json_t *record);

// ---- Within the coordinator ----

// Sends every node the order, and takes it.
void coordinator_order(struct coordinator *coordinator, json_t *order);
// Runs `work` off the control thread, then `then` unless the attempt has ended meanwhile.
typedef int store_work(struct coordinator *coordinator, json_t *argument, struct weir_error *error);
typedef void
store_then(struct coordinator *coordinator, int result, const struct weir_error *error);
// Takes `argument`, which may be NULL.
void coordinator_store(
	struct coordinator *coordinator, store_work *work, json_t *argument, store_then *then);
void coordinator_succeed(struct coordinator *coordinator);

// epoch.c: decides where the attempt starts from, and claims its epoch. Blocks.
int epoch_claim(struct coordinator *coordinator, json_t *unused, struct weir_error *error);

// round.c
uint64_t round_poll(struct coordinator *coordinator);
void round_take_report(
	struct coordinator *coordinator, uint32_t from, const char *type, json_t *message);
void round_take_request(struct coordinator *coordinator, uint32_t from, json_t *message);
void round_clear(struct round *round);
