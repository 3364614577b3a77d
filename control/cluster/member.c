// A node's attempts: building a crew, delivering mail and chores, and leaving.
#include "control/cluster/member.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cluster/coordinator.h"
#include "control/cluster/mail.h"
#include "control/metrics/monitor.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdarg.h>
#include <stdlib.h>

// How long a node stays to see its farewell acknowledged. A retry also shows in the next hellos.
#define LINGER (300 * MILLISECOND)
#define RETRY_LINGER (20 * MILLISECOND)
#define ENDING_GRACE (3 * SECOND)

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

void member_send(struct member *member, uint32_t node, json_t *message) {
	struct weir_error error;
	if (message == NULL) {
		member_out_of_memory(member);
	} else if (node == member->node) {
		if (json_array_append(member->attempt.own_mail, message) < 0)
			member_out_of_memory(member);
	} else if (
		mail_send(
			&member->attempt.crew->workers[0]->tasks[node == 0 ? 0 : node - 1], message,
			&error) < 0) {
		member_fail(member, &error);
	}
	json_decref(message);
}

static void deliver(struct member *member, uint32_t from, json_t *message) {
	const char *report = text_at(message, "report");
	if (message == NULL)
		member_leave(
			member, CLOSE_FAILED, "node %s sent a message that cannot be read",
			node_name(member, from));
	else if (json_object_get(message, "blocked") != NULL)
		watchdog_hear(member, json_object_get(message, "blocked"));
	else if (*report != '\0' && member->node == 0)
		coordinator_take_report(member->attempt.coordinator, from, report, message);
	else if (from == 0)
		duties_take_order(member, text_at(message, "order"), message);
	json_decref(message);
}

// Returns whether there was any.
static bool deliver_mail(struct member *member) {
	struct attempt *attempt = &member->attempt;
	bool any = false;
	uint32_t from = 0;
	for (json_t *message;
	     member->phase < MEMBER_LEAVING && mail_receive(&attempt->crew->mail, &from, &message);
	     any = true)
		deliver(member, from, message);
	json_t *own = attempt->own_mail;
	attempt->own_mail = json_array();
	for (size_t i = 0; member->phase < MEMBER_LEAVING && i < json_array_size(own);
	     i++, any = true)
		deliver(member, member->node, json_incref(json_array_get(own, i)));
	json_decref(own);
	return any;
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

// The only checkpoint of such a job is the one that commits its end. Breaking that off would leave
// some sinks' results and not others'. Returns when to call again.
static uint64_t stop_without_checkpoints(struct member *member) {
	const struct attempt *attempt = &member->attempt;
	if (attempt->triggered != 0 && member->now < attempt->triggered_at + ENDING_GRACE)
		return attempt->triggered_at + ENDING_GRACE;
	member_leave(
		member, CLOSE_FAILED,
		"stopped before the end of the job, which takes no checkpoints");
	return NEVER;
}

void member_stop(struct member *member) {
	member->stop_wanted = true;
	if (member->platform->storage == NULL)
		stop_without_checkpoints(member);
	else if (member->phase == MEMBER_RUNNING)
		member_send(
			member, 0,
			json_pack("{sss{ss}}", "report", "request", "body", "ask", "stop"));
	else
		member_leave(
			member, CLOSE_STOPPED,
			"stopped; the job will go on from its last checkpoint");
}

static void turn_away(struct member *member, uint64_t request) {
	json_t *answer =
		json_pack("{ss}", "error", "the job is not running: it is waiting for a node");
	member->options.reply(member->options.context, request, answer);
	json_decref(answer);
}

void member_request(struct member *member, uint64_t id, json_t *request) {
	bool plain_stop =
		text_at_is(request, "ask", "stop") && json_object_get(request, "path") == NULL;
	if (plain_stop) {
		member_stop(member);
	} else if (member->phase == MEMBER_RUNNING) {
		member_send(
			member, 0,
			json_pack(
				"{sssIsO}", "report", "request", "id", (json_int_t)id, "body",
				request));
	} else {
		turn_away(member, id);
	}
	json_decref(request);
}

// A link that has failed will never acknowledge; one to a different job needs time to be told so.
static bool all_parted(const struct member *member) {
	struct link_cursor cursor = {0};
	for (const struct link *link; member->attempt.crew != NULL &&
	     (link = crew_next_link(member->attempt.crew, &cursor)) != NULL;) {
		enum link_verdict verdict = link->report.verdict;
		if (!link->report.parted && verdict != LINK_SILENT && verdict != LINK_RESTARTED &&
		    (link->report.phase != LINK_CONNECTING || verdict == LINK_OTHER_JOB))
			return false;
	}
	return true;
}

static uint64_t leave(struct member *member) {
	if (member->now < member->attempt.leave_by && !all_parted(member))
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
	if (member->stop_wanted)
		member_stop(member);
	else // the coordinator that had them is gone
		turn_away(member, EVERY_REQUEST);
	return member->now;
}

static uint64_t take_part(struct member *member) {
	// Mail first: it may have arrived ahead of a farewell that it explains.
	deliver_mail(member);
	uint64_t due = peers_watch(member);
	do {
		if (member->phase < MEMBER_LEAVING)
			due = min_u64(due, duties_poll(member));
		if (member->phase < MEMBER_LEAVING && member->attempt.coordinator != NULL)
			due = min_u64(due, coordinator_poll(member->attempt.coordinator));
	} while (deliver_mail(member));
	if (member->stop_wanted && member->platform->storage == NULL)
		due = min_u64(due, stop_without_checkpoints(member));
	return due;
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
