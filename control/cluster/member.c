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

// Stops the workers, and gives what is left of the attempt: its crew, which may be NULL.
static struct crew *end_attempt(struct member *member) {
	struct attempt *attempt = &member->attempt;
	struct crew *crew = attempt->crew;
	if (crew != NULL)
		member->platform->stop(member->platform);
	writes_free(attempt);
	coordinator_free(attempt->coordinator);
	json_decref(attempt->watchdog.told);
	json_decref(attempt->own_mail);
	*attempt = (struct attempt){0};
	return crew;
}

// The tasks of an attempt that has ended. Closing them calls operators and joins their threads.
struct teardown {
	struct chore chore;
	struct crew *crew;
	struct watchdog watchdog;
};

static void tear_down(struct chore *chore) {
	struct teardown *teardown = (struct teardown *)chore;
	if (!watchdog_abandon(&teardown->watchdog, teardown->crew))
		crew_free(teardown->crew);
	teardown->crew = NULL;
}

static void torn_down(struct chore *chore) {
	tear_down(chore); // does nothing, unless the simulator has killed the node first
	free(chore);
}

static void end_attempt_now(struct member *member) {
	struct teardown teardown = {.watchdog = member->attempt.watchdog};
	teardown.crew = end_attempt(member);
	tear_down(&teardown.chore);
}

static void start_teardown(struct member *member) {
	struct teardown *teardown =
		member_new_chore(member, sizeof(*teardown), tear_down, torn_down);
	member->closing = true;
	if (teardown == NULL) {
		end_attempt_now(member);
		return;
	}
	teardown->watchdog = member->attempt.watchdog;
	teardown->crew = end_attempt(member);
	member_submit(&teardown->chore);
}

void member_free(struct member *member) {
	if (member == NULL)
		return;
	end_attempt_now(member);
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

static void set_outcome(struct member *member, enum close_reason reason, const char *text) {
	(reason == CLOSE_REJECTED ? weir_reject : weir_fail)(&member->outcome, "%s", text);
	member->farewell = (struct wire_close){reason, member->generation};
	memcpy(member->farewell.text, text, strnlen(text, sizeof(member->farewell.text) - 1));
}

void member_leave(struct member *member, enum close_reason reason, const char *format, ...) {
	if (member->phase >= MEMBER_LEAVING)
		return;
	char text[sizeof(member->outcome.text)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	set_outcome(member, reason, text);
	member->farewell_sent = member->farewell;
	if (member->phase == MEMBER_RUNNING)
		member->waiting_since = member->now;
	member->phase = MEMBER_LEAVING;
	member->attempt.leave_by = member->now + (reason == CLOSE_RETRY ? RETRY_LINGER : LINGER);
	const struct crew *crew = member->attempt.crew;
	for (uint32_t i = 0; crew != NULL && i < crew->worker_count; i++)
		crew->workers[i]->orders.farewell = &member->farewell_sent;
	if (crew != NULL)
		crew_ring(crew);
}

void member_end(struct member *member, enum close_reason reason, const char *text) {
	if (member->phase == MEMBER_LEAVING && member->farewell.reason == CLOSE_RETRY)
		set_outcome(member, reason, text);
	else
		member_leave(member, reason, "%s", text);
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
	if (!member->closing) {
		start_teardown(member);
		monitor_end_attempt(member);
	}
	if (member->chores > 0)
		return NEVER;
	member->closing = false;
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
