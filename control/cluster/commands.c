// Handles users' commands on the node that receives them. It passes them to the coordinator
// (requests.c), unless the job is not running or a stop needs no checkpoint.
#include "control/cluster/internal.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#define ENDING_GRACE (3 * SECOND)

// Stops a job that has no checkpoint.dir. If its sinks are already committing their final output,
// they get ENDING_GRACE to finish, so that either all commit or none does. Returns when to call
// again.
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

// The id of a request that wants no reply is 0.
static void
pass_on(struct controller *controller, uint64_t id, const struct control_request *request) {
	controller_send(
		controller, 0,
		&(struct message){REPORT_REQUEST, .request_id = id, .request = *request});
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
		pass_on(controller, 0, &(struct control_request){REQUEST_STOP});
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

static void reply_not_running(struct controller *controller, uint64_t request) {
	char text[600];
	snprintf(
		text, sizeof(text), "the job is not running: %s", why_not_running(controller).text);
	json_t *answer = error_answer(text);
	controller->options.reply(controller->options.context, request, answer);
	json_decref(answer);
}

void controller_request(
	struct controller *controller, uint64_t id, const struct control_request *request) {
	if (request->type == REQUEST_STOP && request->path == NULL)
		controller_stop(controller);
	else if (controller->phase == CONTROLLER_RUNNING)
		pass_on(controller, id, request);
	else
		reply_not_running(controller, id);
}

uint64_t commands_poll(struct controller *controller) {
	bool waits = controller->stop_wanted && controller->platform->storage == NULL;
	return waits ? stop_without_checkpoints(controller) : NEVER;
}

void commands_end_attempt(struct controller *controller) {
	if (controller->stop_wanted)
		controller_stop(controller);
	else
		reply_not_running(controller, EVERY_REQUEST);
}
