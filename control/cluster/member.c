// A node's attempts: building a crew, taking part step by step, and leaving.
#include "control/cluster/member.h"

#include "control/base/json.h"
#include "control/cluster/coordinator/coordinator.h"
#include "control/metrics/monitor.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdarg.h>
#include <stdlib.h>

// How long a node stays to see its farewell acknowledged. A retry also shows in the next hellos.
#define LINGER (300 * MILLISECOND)
#define RETRY_LINGER (20 * MILLISECOND)

struct member *member_new(
	const struct plan *plan, uint32_t node, struct platform *platform,
	const struct member_options *options, struct weir_error *error) {
	struct member *member = calloc(1, sizeof(*member));
	if (member != NULL)
		*member = (struct member){
			plan,
			node,
			platform,
			*options,
			.doubts_told = calloc(plan->job->node_count, 1),
			.monitor = monitor_new(plan, node),
			.history = json_array(),
			.samples = json_object()};
	if (member == NULL || member->doubts_told == NULL || member->history == NULL ||
	    member->samples == NULL || member->monitor == NULL) {
		member_free(member);
		error_no_memory(error);
		return NULL;
	}
	return member;
}

static void end_attempt(struct member *member) {
	struct attempt *attempt = &member->attempt;
	if (attempt->crew != NULL)
		member->platform->stop(member->platform);
	writes_free(attempt);
	coordinator_free(attempt->coordinator);
	if (!watchdog_abandon(member))
		crew_free(attempt->crew);
	json_decref(attempt->own_mail);
	*attempt = (struct attempt){0};
}

void member_free(struct member *member) {
	if (member == NULL)
		return;
	end_attempt(member);
	json_decref(member->options.about);
	json_decref(member->history);
	json_decref(member->samples);
	monitor_free(member->monitor);
	free(member->doubts_told);
	free(member);
}

static void begin_attempt(struct member *member) {
	struct attempt *attempt = &member->attempt;
	struct weir_error error;
	member->phase = MEMBER_CONNECTING;
	attempt->crew = crew_new(
		member->plan, member->node, member->generation, member->options.probe_only,
		member->platform, &error);
	if (attempt->crew == NULL) {
		member_fail(member, &error);
		return;
	}
	member->platform->start(member->platform, attempt->crew->workers);
	attempt->own_mail = json_array();
	attempt->chains = calloc(attempt->crew->task_count + 1, sizeof(*attempt->chains));
	if (attempt->chains == NULL ||
	    (member->node == 0 && (attempt->coordinator = coordinator_new(member)) == NULL))
		member_out_of_memory(member);
}

void member_leave(struct member *member, enum close_reason reason, const char *format, ...) {
	if (member->phase >= MEMBER_LEAVING)
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(member->outcome.text, sizeof(member->outcome.text), format, arguments);
	va_end(arguments);
	member->outcome.fault = reason == CLOSE_REJECTED ? WEIR_REJECTED : WEIR_FAILED;
	member->farewell = (struct wire_close){reason, member->generation};
	memcpy(member->farewell.text, member->outcome.text,
	       strnlen(member->outcome.text, sizeof(member->farewell.text) - 1));
	if (member->phase == MEMBER_RUNNING)
		member->waiting_since = member->now;
	member->phase = MEMBER_LEAVING;
	member->attempt.leave_by = member->now + (reason == CLOSE_RETRY ? RETRY_LINGER : LINGER);
	const struct crew *crew = member->attempt.crew;
	for (uint32_t i = 0; crew != NULL && i < crew->worker_count; i++)
		crew->workers[i]->orders.farewell = &member->farewell;
	if (crew != NULL)
		crew_ring(crew);
}

void member_fail(struct member *member, const struct weir_error *error) {
	enum close_reason reason = error->fault == WEIR_REJECTED ? CLOSE_REJECTED : CLOSE_FAILED;
	if (member_job(member)->node_count == 1)
		member_leave(member, reason, "%s", error->text);
	else
		member_leave(
			member, reason, "%s (on node %s)", error->text,
			node_name(member, member->node));
}

void member_out_of_memory(struct member *member) {
	struct weir_error error;
	error_no_memory(&error);
	member_fail(member, &error);
}

void member_recall(struct member *member, const json_t *record) {
	member->restarts = integer_at(json_object_get(record, "run"), "restarts");
	if (json_array_size(member->history) == 0)
		json_array_extend(member->history, json_object_get(record, "history"));
	if (json_is_object(json_object_get(record, "samples")))
		json_object_update(member->samples, json_object_get(record, "samples"));
}

void *member_new_chore(
	struct member *member, size_t size, void (*work)(struct chore *),
	void (*done)(struct chore *)) {
	struct chore *chore = calloc(1, size);
	if (chore == NULL)
		member_out_of_memory(member);
	else
		*chore = (struct chore){.work = work, .done = done, .member = member};
	return chore;
}

void member_submit(struct chore *chore) {
	struct member *member = chore->member;
	member->chores++;
	member->platform->submit(member->platform, chore);
}

bool member_awaits_only_chores(const struct member *member) {
	return member->phase == MEMBER_LEAVING && member->farewell.reason != CLOSE_RETRY &&
		watchdog_all_halted(member);
}

static uint64_t leave(struct member *member) {
	if (member->now < member->attempt.leave_by && !peers_all_parted(member))
		return member->attempt.leave_by;
	if (member->chores > 0 || !watchdog_all_halted(member))
		return NEVER;
	end_attempt(member);
	monitor_end_attempt(member);
	if (member->farewell.reason != CLOSE_RETRY) {
		member->phase = MEMBER_OVER;
		return NEVER;
	}
	member->phase = MEMBER_NEW;
	commands_end_attempt(member);
	return member->now;
}

static uint64_t take_part(struct member *member) {
	// Mail first: it may have arrived ahead of a farewell that it explains.
	messages_deliver(member);
	uint64_t due = peers_watch(member);
	do {
		if (member->phase < MEMBER_LEAVING)
			due = min_u64(due, reports_poll(member));
		if (member->phase < MEMBER_LEAVING && member->attempt.coordinator != NULL)
			due = min_u64(due, coordinator_poll(member->attempt.coordinator));
	} while (messages_deliver(member));
	return min_u64(due, commands_poll(member));
}

uint64_t member_step(struct member *member, uint64_t now) {
	member->now = now;
	if (member->waiting_since == 0)
		member->waiting_since = now;
	for (struct letter *letter; (letter = mailbox_take(&member->platform->finished)) != NULL;) {
		struct chore *chore = OWNER(letter, struct chore, letter);
		member->chores--;
		chore->done(chore);
	}
	if (member->phase == MEMBER_NEW)
		begin_attempt(member);
	uint64_t due = member->phase < MEMBER_LEAVING ? take_part(member) : NEVER;
	uint64_t look_at = watchdog_poll(member);
	if (member->phase == MEMBER_LEAVING)
		due = leave(member);
	return min_u64(due, look_at);
}
