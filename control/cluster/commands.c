// Users' commands, as the node that they reach sees them. The coordinator serves them, in
// coordinator/requests.c, unless the job is not running or a stop needs no checkpoint.
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cluster/internal.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#define ENDING_GRACE (3 * SECOND)

// The only checkpoint of such a job is the one that commits its end. Breaking that off would leave
// some sinks' results and not others'. Returns when to call again.
static uint64_t stop_without_checkpoints(struct member *member) {
	bool ending = member->attempt.triggered != 0;
	if (ending && member->now < member->stop_wanted_at + ENDING_GRACE)
		return member->stop_wanted_at + ENDING_GRACE;
	member_leave(
		member, CLOSE_FAILED, "%s",
		ending ? "stopped while the job was committing its end, so its output may be "
			 "partial"
		       : "stopped before the end of the job, which takes no checkpoints");
	return NEVER;
}

// Takes `body`. The id of a request that wants no reply is 0.
static void pass_on(struct member *member, uint64_t id, json_t *body) {
	member_send(
		member, 0,
		json_pack("{sssIso}", "report", "request", "id", (json_int_t)id, "body", body));
}

void member_stop(struct member *member) {
	if (!member->stop_wanted)
		member->stop_wanted_at = member->now;
	member->stop_wanted = true;
	if (member->platform->storage == NULL) {
		if (stop_without_checkpoints(member) != NEVER && member->phase == MEMBER_RUNNING)
			log_line(LOG_NOTE, "too late to stop: the job is committing its end");
	} else if (member->phase == MEMBER_RUNNING) {
		pass_on(member, 0, json_pack("{ss}", "ask", "stop"));
	} else {
		member_end(
			member, CLOSE_STOPPED,
			"stopped; the job will go on from its last checkpoint");
	}
}

static struct sentence why_not_running(struct member *member) {
	struct sentence why = {"it is about to start or to end"};
	const struct link *missing =
		member->phase == MEMBER_CONNECTING ? peers_missing(member) : NULL;
	bool between = member->phase == MEMBER_NEW || member->phase == MEMBER_LEAVING;
	if (missing != NULL)
		snprintf(
			why.text, sizeof(why.text), "it is waiting for node %s: %.400s",
			node_name(member, missing->route.node),
			peers_obstacle(member, missing).text);
	else if (between && member->farewell.reason == CLOSE_RETRY)
		snprintf(
			why.text, sizeof(why.text), "it is rolling back: %.400s",
			member->outcome.text);
	return why;
}

static void turn_away(struct member *member, uint64_t request) {
	char text[600];
	snprintf(text, sizeof(text), "the job is not running: %s", why_not_running(member).text);
	json_t *answer = json_pack("{so}", "error", json_from_text(text));
	member->options.reply(member->options.context, request, answer);
	json_decref(answer);
}

void member_request(struct member *member, uint64_t id, json_t *request) {
	if (text_at_is(request, "ask", "stop") && json_object_get(request, "path") == NULL)
		member_stop(member);
	else if (member->phase == MEMBER_RUNNING)
		pass_on(member, id, json_incref(request));
	else
		turn_away(member, id);
	json_decref(request);
}

uint64_t commands_poll(struct member *member) {
	bool waits = member->stop_wanted && member->platform->storage == NULL;
	return waits ? stop_without_checkpoints(member) : NEVER;
}

void commands_end_attempt(struct member *member) {
	if (member->stop_wanted)
		member_stop(member);
	else
		turn_away(member, EVERY_REQUEST);
}
