#include "control/metrics/monitor.h"

#include "control/base/json.h"
#include "control/checkpoint/history.h"
#include "control/cluster/coordinator/coordinator.h"
#include "control/diagnosis/diagnosis.h"
#include "control/metrics/sample.h"
#include "control/metrics/views.h"

#include <stdlib.h>

#define POINTS_MAX 600
#define CHANNELS_READINGS 50 // after one request

static struct picture *first_picture(const struct roster *roster) {
	struct picture *picture = picture_new(roster, NULL);
	if (picture != NULL)
		picture->diagnosis = diagnose(picture);
	return picture;
}

static void monitor_free(struct observer *observer) {
	struct monitor *monitor = OWNER(observer, struct monitor, observer);
	json_decref(monitor->about);
	json_decref(monitor->samples);
	picture_release(monitor->gathering);
	picture_release(monitor->picture);
	for (uint32_t node = 0;
	     monitor->counters != NULL && node < monitor->roster->job->node_count; node++)
		node_counters_free(&monitor->counters[node]);
	free(monitor->counters);
	json_decref(monitor->points);
	verdict_free(&monitor->verdict);
	meter_reset(&monitor->meter);
	roster_free(monitor->roster);
	free(monitor);
}

static void
count_checkpoints(struct monitor *monitor, const struct history *history, struct picture *picture) {
	picture->checkpoints_completed = monitor->picture->checkpoints_completed;
	picture->checkpoints_failed = monitor->picture->checkpoints_failed;
	for (size_t i = 0; i < history->count; i++) {
		const struct checkpoint_stats *entry = &history->entries[i];
		if (entry->id <= monitor->counted || entry->status == CHECKPOINT_IN_PROGRESS)
			continue;
		picture->checkpoints_completed += entry->status == CHECKPOINT_COMPLETED;
		picture->checkpoints_failed += entry->status == CHECKPOINT_FAILED;
		monitor->counted = entry->id;
	}
}

static const struct round *pending_round(const struct controller *controller) {
	if (controller->phase != CONTROLLER_RUNNING)
		return NULL;
	const struct round *round = &controller->attempt.coordinator->round;
	return round->phase == ROUND_COLLECTING || round->phase == ROUND_LOGGING ? round : NULL;
}

static struct checkpoint_blocker last_blocker(const struct controller *controller) {
	const struct monitor *monitor = monitor_of(controller);
	const struct round *round = pending_round(controller);
	return round != NULL && round->id == monitor->blocked
		? monitor->blocker
		: (struct checkpoint_blocker){WAIT_NONE};
}

static void note_holdup(const struct controller *controller, const struct picture *picture) {
	struct monitor *monitor = monitor_of(controller);
	const struct round *round = pending_round(controller);
	if (round == NULL)
		return;
	struct checkpoint_blocker holdup =
		picture->silence == 0 // otherwise its tasks only seem to be late
		? diagnose_holdup(
			  picture, round->id, controller->now - round->triggered_at, round->saved)
		: (struct checkpoint_blocker){WAIT_NONE};
	if (holdup.wait != WAIT_NONE || picture->silence != 0 || round->id != monitor->blocked)
		monitor->blocker = holdup;
	monitor->blocked = round->id;
}

struct history monitor_checkpoints(const struct controller *controller) {
	const struct round *round = pending_round(controller);
	struct history copy = history_copy(&controller->history, HISTORY_SHOWN);
	if (round != NULL && copy.count > 0) {
		copy.entries[copy.count - 1].age = controller->now - round->triggered_at;
		copy.entries[copy.count - 1].blocker = last_blocker(controller);
	}
	return copy;
}

static void add_point(struct monitor *monitor, struct picture *picture) {
	if (!picture->running || picture->time < monitor->point_at ||
	    picture->readings[0][1] == NULL) {
		picture->points = json_incref(monitor->picture->points);
		return;
	}
	monitor->point_at = picture->time + SECOND - READING_INTERVAL / 2;
	json_array_append_new(monitor->points, view_packed_point(picture));
	if (json_array_size(monitor->points) > POINTS_MAX)
		json_array_remove(monitor->points, 0);
	picture->points = json_copy(monitor->points);
}

static struct picture *gather_totals(const struct monitor *monitor) {
	struct picture *totals = picture_new(monitor->roster, NULL);
	for (uint32_t node = 0; totals != NULL && node < monitor->roster->job->node_count; node++)
		picture_add(totals, node, reading_hold(monitor->counters[node].total));
	return totals;
}

// Without memory for a new picture, the old one stays.
static void publish_picture(struct controller *controller) {
	struct monitor *monitor = monitor_of(controller);
	struct picture *picture = picture_new(monitor->roster, monitor->gathering);
	if (picture == NULL || (picture->totals = gather_totals(monitor)) == NULL) {
		picture_release(picture);
		return;
	}
	picture->running = controller->phase == CONTROLLER_RUNNING;
	picture->time = controller->now - controller->first_started_at;
	picture->restarts = controller->restarts;
	if (picture->running) {
		struct silence silence = peers_silence(controller);
		picture->silence = silence.length;
		picture->silent_node = silence.node;
		note_holdup(controller, picture);
	}
	count_checkpoints(monitor, &controller->history, picture);
	picture->checkpoints = monitor_checkpoints(controller);
	add_point(monitor, picture);
	picture->diagnosis = diagnose(picture);
	verdict_hear(&monitor->verdict, picture->diagnosis, monitor->roster->interval);
	picture_release(monitor->picture);
	monitor->picture = picture;
}

static void take_reading(struct controller *controller, uint32_t from, const json_t *message) {
	struct monitor *monitor = monitor_of(controller);
	struct reading *reading = reading_decode(message);
	if (reading != NULL && roster_admits(monitor->roster, from, reading)) {
		node_counters_add(&monitor->counters[from], reading);
		picture_add(monitor->gathering, from, reading);
	} else {
		reading_release(reading);
	}
	if (from == 0)
		publish_picture(controller);
}

static void send_json(struct controller *controller, json_t *message) {
	char *text = json_dumps(message, JSON_COMPACT);
	if (text != NULL)
		controller_send_to_observer(controller, 0, (struct weir_bytes){text, strlen(text)});
	free(text);
	json_decref(message);
}

static void send_sample(struct controller *controller) {
	const struct attempt *attempt = &controller->attempt;
	json_t *sample = sample_execution(attempt->execution, attempt->started_at, controller->now);
	json_object_set(sample, "about", monitor_of(controller)->about);
	send_json(controller, sample);
}

static void send_reading(struct controller *controller) {
	send_sample(controller);
	struct monitor *monitor = monitor_of(controller);
	monitor->read_at = controller->now + monitor->roster->interval;
	monitor->meter.with_channels = controller->now < monitor->channels_until;
	json_t *message = meter_read(
		&monitor->meter, controller->attempt.execution, controller->platform,
		controller->now);
	set_integer(message, "time", controller->now - controller->attempt.started_at);
	set_integer(message, "triggered", controller->attempt.triggered);
	send_json(controller, message);
}

static void start_attempt(struct controller *controller) {
	struct monitor *monitor = monitor_of(controller);
	const struct history *history = &controller->history;
	// The history that a restore brings was counted by an earlier process.
	if (controller->node == 0 && monitor->picture->totals == NULL) {
		for (size_t i = 0; i < history->count; i++)
			if (history->entries[i].status != CHECKPOINT_IN_PROGRESS)
				monitor->counted = history->entries[i].id;
	}
	send_reading(controller);
}

static void end_attempt(struct controller *controller) {
	struct monitor *monitor = monitor_of(controller);
	meter_reset(&monitor->meter);
	monitor->read_at = monitor->channels_ordered_at = monitor->blocked = 0;
	// A failed job's error, which may quote a record, is now the cause of its last checkpoint's
	// failure, and must not reach the web server.
	if (controller->node != 0 || controller->first_started_at == 0 ||
	    controller->close_frame.reason != CLOSE_RETRY)
		return;
	picture_clear(monitor->gathering);
	for (uint32_t node = 0; node < monitor->roster->job->node_count; node++)
		node_counters_end_attempt(&monitor->counters[node]);
	publish_picture(controller);
}

static uint64_t poll_monitor(struct controller *controller) {
	struct monitor *monitor = monitor_of(controller);
	if (controller->now >= monitor->read_at)
		send_reading(controller);
	return monitor->read_at;
}

void monitor_want_channels(struct controller *controller) {
	struct monitor *monitor = monitor_of(controller);
	if (controller->phase != CONTROLLER_RUNNING ||
	    (monitor->channels_ordered_at != 0 &&
	     controller->now < monitor->channels_ordered_at + SECOND))
		return;
	monitor->channels_ordered_at = controller->now;
	for (uint32_t node = 0; node < controller_job(controller)->node_count; node++)
		controller_send_to_observer(controller, node, (struct weir_bytes){"c", 1});
}

static void receive(struct controller *controller, uint32_t from, struct weir_bytes bytes) {
	struct monitor *monitor = monitor_of(controller);
	if (bytes.size == 1) {
		monitor->channels_until =
			controller->now + CHANNELS_READINGS * monitor->roster->interval;
		return;
	}
	json_t *message = json_loadb(bytes.data, bytes.size, JSON_ALLOW_NUL, NULL);
	if (json_object_get(message, "tables") != NULL)
		take_reading(controller, from, message);
	else
		json_object_set(monitor->samples, node_name(controller, from), message);
	json_decref(message);
}

static json_t *save_totals(const struct controller *controller) {
	return json_deep_copy(monitor_of(controller)->samples);
}

static void restore_totals(struct controller *controller, const json_t *totals) {
	json_object_update(monitor_of(controller)->samples, (json_t *)totals);
}

struct observer *monitor_new(const struct plan *plan, uint32_t node) {
	struct monitor *monitor = calloc(1, sizeof(*monitor));
	if (monitor == NULL)
		return NULL;
	monitor->observer = (struct observer){
		.attempt_started = start_attempt,
		.poll = poll_monitor,
		.tasks_finished = send_sample,
		.attempt_ended = end_attempt,
		.receive = receive,
		.free = monitor_free,
		.answer = monitor_answer,
		.checkpoint_blocker = last_blocker,
		.save_totals = save_totals,
		.restore_totals = restore_totals};
	if ((monitor->roster = roster_new(plan)) != NULL &&
	    (node != 0 ||
	     ((monitor->gathering = picture_new(monitor->roster, NULL)) != NULL &&
	      (monitor->picture = first_picture(monitor->roster)) != NULL &&
	      (monitor->counters = calloc(plan->job->node_count, sizeof(*monitor->counters))) !=
	              NULL &&
	      (monitor->samples = json_object()) != NULL &&
	      (monitor->points = json_array()) != NULL)))
		return &monitor->observer;
	monitor_free(&monitor->observer);
	return NULL;
}
