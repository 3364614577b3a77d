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
static uint64_t stop_without_checkpoints(struct controller *controller) {
	bool ending = controller->attempt.triggered != 0;
	if (ending && controller->now < controller->stop_wanted_at + ENDING_GRACE)
		return controller->stop_wanted_at + ENDING_GRACE;
	controller_leave(
		controller, CLOSE_FAILED, "%s",
		ending ? "stopped while the job was committing its end, so its output may be "
			 "partial"
		       : "stopped before the end of the job, which takes no checkpoints");
	return NEVER;
}

// Takes `body`. The id of a request that wants no reply is 0.
static void pass_on(struct controller *controller, uint64_t id, json_t *body) {
	controller_send(
		controller, 0,
		json_pack("{sssIso}", "report", "request", "id", (json_int_t)id, "body", body));
}

void controller_stop(struct controller *controller) {
	if (!controller->stop_wanted)
		controller->stop_wanted_at = controller->now;
	controller->stop_wanted = true;
	if (controller->platform->storage == NULL) {
		if (stop_without_checkpoints(controller) != NEVER &&
		    controller->phase == CONTROLLER_RUNNING)
			log_line(LOG_NOTE, "too late to stop: the job is committing its end");
	} else if (controller->phase == CONTROLLER_RUNNING) {
		pass_on(controller, 0, json_pack("{ss}", "ask", "stop"));
	} else {
		controller_end(
			controller, CLOSE_STOPPED,
			"stopped; the job will go on from its last checkpoint");
	}
}

static struct sentence why_not_running(struct controller *controller) {
	struct sentence why = {"it is about to start or to end"};
	const struct link *missing =
		controller->phase == CONTROLLER_CONNECTING ? peers_missing(controller) : NULL;
	bool between =
		controller->phase == CONTROLLER_NEW || controller->phase == CONTROLLER_LEAVING;
	if (missing != NULL)
		snprintf(
			why.text, sizeof(why.text), "it is waiting for node %s: %.400s",
			node_name(controller, missing->route.node),
			peers_obstacle(controller, missing).text);
	else if (between && controller->close_frame.reason == CLOSE_RETRY)
		snprintf(
			why.text, sizeof(why.text), "it is rolling back: %.400s",
			controller->outcome.text);
	return why;
}

static void turn_away(struct controller *controller, uint64_t request) {
	char text[600];
	snprintf(
		text, sizeof(text), "the job is not running: %s", why_not_running(controller).text);
	json_t *answer = json_pack("{so}", "error", json_from_text(text));
	controller->options.reply(controller->options.context, request, answer);
	json_decref(answer);
}

void controller_request(struct controller *controller, uint64_t id, json_t *request) {
	if (text_at_is(request, "ask", "stop") && json_object_get(request, "path") == NULL)
		controller_stop(controller);
	else if (controller->phase == CONTROLLER_RUNNING)
		pass_on(controller, id, json_incref(request));
	else
		turn_away(controller, id);
	json_decref(request);
}

uint64_t commands_poll(struct controller *controller) {
	bool waits = controller->stop_wanted && controller->platform->storage == NULL;
	return waits ? stop_without_checkpoints(controller) : NEVER;
}

void commands_end_attempt(struct controller *controller) {
	if (controller->stop_wanted)
		controller_stop(controller);
	else
		turn_away(controller, EVERY_REQUEST);
}
