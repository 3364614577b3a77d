// Users' requests. A savepoint or a stop gets a checkpoint of its own, and is served once the sinks
// have committed that.
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/checkpoint/manifest.h"
#include "control/checkpoint/savepoint.h"
#include "control/cluster/coordinator/coordinator.h"
#include "dataplane/base/log.h"

static bool is_stop(const json_t *request) {
	return text_at_is(json_object_get(request, "body"), "ask", "stop");
}

// NULL unless the request wants a savepoint.
static const char *savepoint_path(const json_t *request) {
	return json_string_value(json_object_get(json_object_get(request, "body"), "path"));
}

// Takes `answer`.
static void reply(struct coordinator *coordinator, const json_t *request, json_t *answer) {
	controller_send(
		coordinator->controller, integer_at(request, "from"),
		json_pack(
			"{sssIso}", "order", "reply", "id", (json_int_t)integer_at(request, "id"),
			"body", answer));
}

static void refuse(struct coordinator *coordinator, const json_t *request, const char *cause) {
	reply(coordinator, request, json_pack("{so}", "error", json_from_text(cause)));
}

void requests_take(struct coordinator *coordinator, uint32_t from, json_t *message) {
	set_integer(message, "from", from);
	json_t *answer = coordinator->controller->observer->answer(
		coordinator->controller, json_object_get(message, "body"));
	if (answer != NULL)
		reply(coordinator, message, answer);
	else if (!is_stop(message) && savepoint_path(message) == NULL)
		refuse(coordinator, message, "the running job does not know this request");
	else if (coordinator->checkpoint_log.storage == NULL)
		refuse(coordinator, message,
		       "a savepoint needs a job that runs with checkpoint.dir");
	else
		json_array_append(coordinator->requests, message);
}

json_t *requests_next(struct coordinator *coordinator) {
	json_t *request = json_incref(json_array_get(coordinator->requests, 0));
	json_array_remove(coordinator->requests, 0);
	return request;
}

enum checkpoint_purpose request_purpose(const json_t *request) {
	if (request == NULL)
		return PURPOSE_PERIODIC;
	return savepoint_path(request) != NULL ? PURPOSE_SAVEPOINT : PURPOSE_STOP;
}

bool request_wants_alignment(const json_t *request) {
	return request != NULL && !true_at(request, "hurried");
}

bool request_can_hurry(const json_t *request) {
	return request_wants_alignment(request) && savepoint_path(request) == NULL;
}

void request_hurry(json_t *request) {
	json_object_set(request, "hurried", json_true());
}

void requests_put_back(struct coordinator *coordinator) {
	if (coordinator->round.request != NULL)
		json_array_insert(coordinator->requests, 0, coordinator->round.request);
	json_replace(&coordinator->round.request, NULL);
}

void requests_fail(struct coordinator *coordinator, const char *cause) {
	if (savepoint_path(coordinator->round.request) != NULL)
		refuse(coordinator, coordinator->round.request, cause);
	else
		requests_put_back(coordinator);
}

static void stop(struct coordinator *coordinator) {
	const struct round *round = &coordinator->round;
	const char *path = savepoint_path(round->request);
	if (path != NULL)
		controller_leave(
			coordinator->controller, CLOSE_STOPPED,
			"stopped at checkpoint %u, with a savepoint in %s", round->id, path);
	else
		controller_leave(
			coordinator->controller, CLOSE_STOPPED, "stopped at checkpoint %u%s",
			round->id,
			round->stats->in_flight_bytes > 0
				? ", which holds records in flight, so the job can go on only with "
				  "the same parallelism"
				: "");
}

static void answer(struct coordinator *coordinator, int result, const struct weir_error *error) {
	const struct round *round = &coordinator->round;
	// The export reads every file, and may have found one altered.
	coordinator->needs_full |= result != 0 && error->fault == WEIR_FAILED;
	if (result != 0)
		refuse(coordinator, round->request, error->text);
	else if (is_stop(round->request))
		stop(coordinator);
	else
		reply(coordinator, round->request,
		      json_pack(
			      "{sssi}", "path", savepoint_path(round->request), "checkpoint",
			      round->id));
	round_end(coordinator);
}

static int export(struct coordinator *coordinator, json_t *request, struct weir_error *error) {
	return savepoint_export(&coordinator->checkpoint_log, savepoint_path(request), error);
}

static void
serve_marked(struct coordinator *coordinator, int result, const struct weir_error *error) {
	struct round *round = &coordinator->round;
	if (result == CHECKPOINT_LOG_FENCED) {
		controller_fail(coordinator->controller, error);
		return;
	}
	if (result == CHECKPOINT_LOG_DAMAGED) {
		round_redo_in_full(coordinator, error->text);
		return;
	}
	// The checkpoint is complete without the mark. A restore then treats it as after a crash.
	if (result != 0)
		log_line(
			LOG_WARNING,
			"cannot record that the sinks have committed checkpoint %u: %s", round->id,
			error->text);
	if (savepoint_path(round->request) == NULL)
		answer(coordinator, 0, NULL);
	else
		coordinator_store(coordinator, export, json_incref(round->request), answer);
}

static int
mark_committed(struct coordinator *coordinator, json_t *record, struct weir_error *error) {
	// The sinks may have taken long, and a stop leaves no later checkpoint to repair this one.
	int result = checkpoint_log_check_files(
		&coordinator->checkpoint_log, json_object_get(record, "checkpoint"), true, error);
	if (result != 0 || (result = manifest_mark_committed(record, error)) != 0)
		return result;
	return checkpoint_log_append(&coordinator->checkpoint_log, json_incref(record), error);
}

void requests_serve(struct coordinator *coordinator) {
	coordinator->round.phase = ROUND_SERVING;
	coordinator_store(
		coordinator, mark_committed, json_copy(coordinator->checkpoint_log.record),
		serve_marked);
}
