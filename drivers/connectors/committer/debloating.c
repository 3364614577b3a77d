// Bounds by time what a committer's sink holds and has not written. A barrier waits for the write
// or the commit that is under way, so this keeps checkpoints and stops short behind a slow target.
#include "drivers/connectors/committer/debloating.h"

#include "drivers/os/clock.h"

// How long a commit should take if it has to write its records.
#define COMMIT_TIME (500 * MILLISECOND)
// This share of such a commit's records may be in a batch, and as many on their way to the sink.
#define BATCHES_PER_COMMIT 8

// A sink that writes only at a commit is idle while it waits for the checkpoint, so that wait is
// part of the commit's overhead.
static uint64_t write_time(const struct committer *committer) {
	uint64_t overhead = committer->rate.overhead;
	return committer->writes_ahead
		? write_time_for(endpoint_debloat_target(committer->endpoint), overhead)
		: write_time_for(COMMIT_TIME, overhead + committer->checkpoint_wait);
}

// Without checkpoints there is one commit, which takes all the output however long that lasts.
static bool is_debloated(const struct committer *committer) {
	return endpoint_debloat_target(committer->endpoint) != 0 &&
		(committer->writes_ahead || committer->stage->info.checkpoints);
}

uint64_t committer_batch_records(const struct committer *committer) {
	if (!is_debloated(committer))
		return UINT64_MAX;
	return committer->writes_ahead
		? write_rate_next_size(&committer->rate, write_time(committer))
		: write_rate_records_in(
			  &committer->rate, write_time(committer) / BATCHES_PER_COMMIT);
}

void debloating_limit_input(struct committer *committer) {
	endpoint_limit_records(committer->endpoint, committer_batch_records(committer));
}

void committer_set_writes_ahead(struct committer *committer, bool writes_ahead) {
	if (writes_ahead == committer->writes_ahead)
		return;
	committer->writes_ahead = writes_ahead;
	debloating_limit_input(committer);
}

void committer_time_write(
	struct committer *committer, uint64_t records, uint64_t time, bool exact) {
	(exact ? write_rate_add
	       : write_rate_add_bound)(&committer->rate, records, time, write_time(committer));
	debloating_limit_input(committer);
	endpoint_count_write(committer->endpoint, records);
	committer_set_locked(committer, false);
}

void debloating_begin_wait(struct committer *committer) {
	if (committer->waiting_since == 0)
		committer->waiting_since = clock_now();
}

// The wait includes the commits of slower tasks. If it could rise at once, the tasks would drive
// each other to ever longer commits.
void debloating_end_wait(struct committer *committer) {
	if (committer->waiting_since == 0)
		return;
	uint64_t last = committer->checkpoint_wait;
	committer->checkpoint_wait =
		min_u64(clock_now() - committer->waiting_since,
	                last != 0 ? last + last / 2 + MILLISECOND : NEVER);
	committer->waiting_since = 0;
}

// A sink that writes ahead can do so only for the first transaction. It takes as many records for
// the later ones as the target could have written while it waits for the commit.
static uint64_t unwritten_max(const struct committer *committer) {
	uint64_t time = write_time(committer);
	return committer->writes_ahead
		? write_rate_records_in(&committer->rate, max_u64(time, committer->checkpoint_wait))
		: write_rate_next_size(&committer->rate, time);
}

// A full sink still takes some of the records ahead of the barrier, so that it can stay aligned.
// From the barrier on it takes none, as only the commit will show how fast the target is by now.
void debloating_hold_input(struct committer *committer) {
	if (!is_debloated(committer) || !committer->stage->info.checkpoints)
		return;
	const struct transaction *first = committer->own.log.first;
	uint64_t unwritten = 0;
	bool sealed = false;
	for (const struct transaction *each = first; each != NULL; each = each->next) {
		unwritten += each != first || !committer->writes_ahead ? each->records : 0;
		sealed = each->checkpoint != TRANSACTION_OPEN;
	}
	uint64_t most = unwritten_max(committer);
	// The task that fills first asks for the checkpoint, and the others are then nearly full.
	if (sealed && !committer->writes_ahead)
		most -= most / 2;
	if (unwritten >= most) {
		debloating_begin_wait(committer);
		weir_await_commit(committer->endpoint);
	}
	endpoint_pause_input(committer->endpoint, unwritten >= (sealed ? most : 2 * most));
}
