#include "control/metrics/picture.h"

#include "control/base/json.h"

#include <math.h>
#include <stdlib.h>

struct picture *picture_new(const struct roster *roster, const struct picture *model) {
	uint32_t nodes = roster->job->node_count;
	struct picture *picture = calloc(1, sizeof(*picture) + nodes * sizeof(*picture->readings));
	if (picture == NULL)
		return NULL;
	picture->references = 1;
	picture->roster = roster;
	for (uint32_t node = 0; model != NULL && node < nodes; node++)
		for (int age = 0; age < PICTURE_DEPTH; age++)
			picture->readings[node][age] = reading_hold(model->readings[node][age]);
	return picture;
}

void picture_add(struct picture *picture, uint32_t node, struct reading *reading) {
	struct reading **readings = picture->readings[node];
	reading_release(readings[PICTURE_DEPTH - 1]);
	memmove(readings + 1, readings, (PICTURE_DEPTH - 1) * sizeof(*readings));
	readings[0] = reading;
}

void picture_clear(struct picture *picture) {
	for (uint32_t node = 0; node < picture->roster->job->node_count; node++)
		for (int age = 0; age < PICTURE_DEPTH; age++)
			picture_add(picture, node, NULL);
}

struct picture *picture_hold(struct picture *picture) {
	picture->references++;
	return picture;
}

void picture_release(struct picture *picture) {
	if (picture == NULL || --picture->references > 0)
		return;
	picture_clear(picture);
	picture_release(picture->totals);
	history_free(&picture->checkpoints);
	json_decref(picture->points);
	json_decref(picture->diagnosis);
	free(picture);
}

bool picture_has_channels(const struct picture *picture) {
	for (uint32_t node = 0; node < picture->roster->job->node_count; node++) {
		for (int age = 0; age < 2; age++) {
			const struct reading *reading = picture->readings[node][age];
			const uint32_t *rows = picture->roster->rows[node];
			if (reading == NULL || reading->rows[TABLE_INPUTS] != rows[TABLE_INPUTS] ||
			    reading->rows[TABLE_OUTPUTS] != rows[TABLE_OUTPUTS])
				return false;
		}
	}
	return true;
}

static bool has_row(const struct reading *reading, enum table table, uint32_t row) {
	return reading != NULL && row < reading->rows[table];
}

const uint64_t *
picture_row(const struct picture *picture, uint32_t node, enum table table, uint32_t row) {
	const struct reading *reading = picture->readings[node][0];
	return has_row(reading, table, row) ? reading_row(reading, table, row) : NULL;
}

json_t *picture_hot_keys(const struct picture *picture, const struct roster_task *task) {
	const struct reading *reading = picture->readings[task->node][0];
	for (size_t i = 0; reading != NULL && i < json_array_size(reading->hot_keys); i++) {
		const json_t *entry = json_array_get(reading->hot_keys, i);
		if (integer_at(entry, "stage") == task->stage->info.index &&
		    integer_at(entry, "task") == task->index)
			return json_object_get(entry, "keys");
	}
	return NULL;
}

struct span span_recent(const struct picture *picture) {
	return (struct span){picture, 0, max_u64(SECOND / picture->roster->interval, 1)};
}

struct change span_change(struct span span, uint32_t node, enum table table, uint32_t row) {
	static const uint64_t unknown[TASK_COLUMNS + LINK_COLUMNS];
	struct reading *const *readings = span.picture->readings[node];
	const struct reading *after = readings[span.newer];
	if (!has_row(after, table, row))
		return (struct change){unknown, unknown};
	uint32_t older = span.older;
	while (!has_row(readings[older], table, row))
		older--;
	return (struct change){
		reading_row(readings[older], table, row), reading_row(after, table, row),
		(double)(after->time - readings[older]->time) / SECOND};
}

struct task_load task_load(struct change change) {
	double shares[TASK_STATES];
	for (int state = 0; state < TASK_STATES; state++)
		shares[state] = change_share(change, TASK_TIME + state);
	double own = shares[TASK_BUSY] + shares[TASK_WORKING];
	return (struct task_load){
		fmin(shares[TASK_BUSY], 1), fmin(own, 1), fmin(own + shares[TASK_QUEUED], 1),
		fmin(shares[TASK_AWAITS_CREDIT] + shares[TASK_AWAITS_NETWORK], 1)};
}

double edge_rate(struct span span, const struct edge *edge, uint32_t column) {
	const struct roster *roster = span.picture->roster;
	double rate = 0;
	for (uint32_t node = 0; node < roster->job->node_count; node++)
		rate += change_rate(
			span_change(span, node, TABLE_EDGES, edge - roster->plan->edges), column);
	return rate;
}

double *span_worker_shares(struct span span) {
	const struct roster *roster = span.picture->roster;
	uint32_t stages = roster->job->stage_count;
	double *shares = calloc((size_t)roster->job->worker_count * stages + 1, sizeof(*shares));
	for (uint32_t i = 0; shares != NULL && i < roster->first_task[stages]; i++) {
		const struct roster_task *task = &roster->tasks[i];
		shares[task->worker * stages + task->stage->info.index] +=
			change_share(task_change(span, task), TASK_TIME + TASK_BUSY);
	}
	return shares;
}
