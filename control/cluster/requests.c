// Users' requests. A savepoint or a stop gets a checkpoint of its own, and is served once the sinks
// have committed that.
#include "control/checkpoint/savepoint.h"
#include "control/cluster/coordinator.h"
#include "dataplane/base/log.h"

#include <stdlib.h>

// Takes `answer`.
static void reply(struct coordinator *coordinator, uint32_t node, uint64_t id, json_t *answer) {
	controller_send(
		coordinator->controller, node,
		&(struct message){ORDER_REPLY, .request_id = id, .answer = answer});
	json_decref(answer);
}

static void enqueue(struct coordinator *coordinator, uint32_t from, const struct message *report) {
	const char *path = report->request.path != NULL ? report->request.path : "";
	struct checkpoint_request **last = &coordinator->requests;
	while (*last != NULL)
		last = &(*last)->next;
	if ((*last = malloc(sizeof(**last) + strlen(path) + 1)) == NULL) {
		controller_out_of_memory(coordinator->controller);
		return;
	}
	**last = (struct checkpoint_request){
		.node = from,
		.id = report->request_id,
		.stops = report->request.type == REQUEST_STOP,
		.saves = report->request.path != NULL};
	memcpy((*last)->path, path, strlen(path) + 1);
}

void requests_take(struct coordinator *coordinator, uint32_t from, const struct message *report) {
	struct controller *controller = coordinator->controller;
	if (report->request.type >= REQUEST_CHECKPOINTS)
		reply(coordinator, from, report->request_id,
		      controller->observer->answer(controller, &report->request));
	else if (coordinator->log.storage == NULL)
		reply(coordinator, from, report->request_id,
		      error_answer("a savepoint needs a job that runs with checkpoint.dir"));
	else
		enqueue(coordinator, from, report);
}

void requests_put_back(struct coordinator *coordinator) {
	struct checkpoint_request *request = coordinator->pending.request;
	if (request == NULL)
		return;
	request->next = coordinator->requests;
	coordinator->requests = request;
	coordinator->pending.request = NULL;
}

void requests_fail(struct coordinator *coordinator, const char *cause) {
	const struct checkpoint_request *request = coordinator->pending.request;
	if (request != NULL && request->saves)
		reply(coordinator, request->node, request->id, error_answer(cause));
	else
		requests_put_back(coordinator);
}

static void stop(struct coordinator *coordinator) {
	const struct pending_checkpoint *pending = &coordinator->pending;
	if (pending->request->saves)
		controller_leave(
			coordinator->controller, CLOSE_STOPPED,
			"stopped at checkpoint %u, with a savepoint in %s", pending->id,
			pending->request->path);
	else
		controller_leave(
			coordinator->controller, CLOSE_STOPPED, "stopped at checkpoint %u%s",
			pending->id,
			pending->stats->in_flight_bytes > 0
				? ", which holds records in flight, so the job can go on only with "
				  "the same parallelism"
				: "");
}

static void
finish_request(struct coordinator *coordinator, int result, const struct weir_error *error) {
	const struct checkpoint_request *request = coordinator->pending.request;
	// The export reads every file, and may have found one altered.
	coordinator->needs_full |= result != 0 && error->fault == WEIR_FAILED;
	if (result != 0)
		reply(coordinator, request->node, request->id, error_answer(error->text));
	else if (request->stops)
		stop(coordinator);
	else
		reply(coordinator, request->node, request->id,
		      json_pack(
			      "{sssi}", "path", request->path, "checkpoint",
			      coordinator->pending.id));
	pending_end(coordinator);
}

static int export(struct coordinator *coordinator, struct weir_error *error) {
	return savepoint_export(&coordinator->log, coordinator->pending.request->path, error);
}

static void
serve_marked(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct pending_checkpoint *pending = &coordinator->pending;
	if (result == CHECKPOINT_LOG_FENCED) {
		controller_fail(coordinator->controller, error);
		return;
	}
	if (result == CHECKPOINT_LOG_DAMAGED) {
		pending_redo_in_full(coordinator, error->text);
		return;
	}
	// The checkpoint is valid even if its `committed` flag could not be logged. A restore then
	// treats it like one that was followed by a crash.
	if (result != 0)
		log_line(
			LOG_WARNING,
			"cannot record that the sinks have committed checkpoint %u: %s",
			pending->id, error->text);
	if (pending->request->saves)
		coordinator_store(coordinator, export, finish_request);
	else
		finish_request(coordinator, 0, NULL);
}

static int mark_committed(struct coordinator *coordinator, struct weir_error *error) {
	struct log_record record = coordinator->log.record;
	record.checkpoint.committed = true;
	// Check the files again: the commit may have taken long, and after a stop no later
	// checkpoint can replace a damaged one.
	int result = checkpoint_log_check_files(&coordinator->log, &record.checkpoint, true, error);
	return result != 0 ? result : checkpoint_log_append(&coordinator->log, record, error);
}

void requests_serve(struct coordinator *coordinator) {
	coordinator->pending.phase = PENDING_SERVING;
	coordinator_store(coordinator, mark_committed, serve_marked);
}
