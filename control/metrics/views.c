#include "control/metrics/views.h"

#include "control/base/json.h"

#include <math.h>
#include <stdlib.h>

const struct subject *const all_subjects[] = {
	&stage_subject,  &edge_subject,    &task_subject,  &link_subject,
	&worker_subject, &channel_subject, &gauge_subject, NULL};

int selection_parse(
	const struct job *job, const char *subject, const char *stage, const char *sort,
	struct selection *selection, struct weir_error *error) {
	*selection = (struct selection){.sort = -1, .limit = UINT32_MAX};
	for (const struct subject *const *known = all_subjects; *known != NULL; known++)
		if (strcmp((*known)->plural, subject) == 0)
			selection->subject = *known;
	if (selection->subject == NULL)
		return weir_reject(error, "there is no such list");
	if (stage != NULL && (selection->stage = job_stage(job, stage)) == NULL)
		return weir_reject(error, "the job has no such stage");
	for (uint32_t i = 0; sort != NULL && i < selection->subject->figure_count; i++)
		if (strcmp(selection->subject->figures[i].name, sort) == 0)
			selection->sort = (int)i;
	if (sort != NULL && selection->sort < 0)
		return weir_reject(error, "%s have no such figure to sort by", subject);
	return 0;
}

static json_t *json_figure(double value) {
	return value == floor(value) && value < 0x1p63 ? json_integer((json_int_t)value)
						       : json_real(value);
}

static json_t *json_drops(const uint64_t *drops) {
	json_t *object = json_object();
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		if (drops[reason] > 0)
			set_integer(object, drop_names[reason], drops[reason]);
	return object;
}

static json_t *json_item(const struct subject *subject, const struct item_figures *item) {
	json_t *row = json_object();
	for (const struct label *label = item->labels; label->name != NULL; label++)
		json_object_set_new_nocheck(
			row, label->name,
			label->text != NULL ? json_string(label->text)
					    : json_integer(label->number));
	for (uint32_t i = 0; i < subject->figure_count; i++)
		json_object_set_new_nocheck(
			row, subject->figures[i].name, json_figure(item->values[i]));
	if (item->drops != NULL)
		json_object_set_new(row, "drops", json_drops(item->drops));
	return row;
}

// The share of the worker that each stage takes.
static json_t *json_stage_shares(const struct job *job, const double *shares) {
	json_t *object = json_object();
	for (uint32_t i = 0; i < job->stage_count; i++)
		if (shares[i] > 0)
			json_object_set_new(
				object, job->stages[i].info.name, json_figure(fmin(shares[i], 1)));
	return object;
}

struct rank {
	double value;
	uint32_t id;
};

static int highest_first(const void *one, const void *other) {
	const struct rank *a = one;
	const struct rank *b = other;
	return a->value != b->value ? (a->value < b->value ? 1 : -1)
				    : (a->id > b->id) - (a->id < b->id);
}

// Returns how many items are selected, before the offset and the limit.
static uint32_t
rank_items(struct span span, const struct selection *selection, struct rank *ranks) {
	uint32_t all = selection->subject->count(span.picture);
	uint32_t count = 0;
	for (uint32_t id = 0; id < all; id++) {
		struct item_figures item;
		if (selection->stage != NULL || selection->sort >= 0)
			selection->subject->read(span, id, &item);
		if (item_belongs(&item, selection->stage))
			ranks[count++] = (struct rank){
				selection->sort >= 0 ? item.values[selection->sort] : 0, id};
	}
	if (selection->sort >= 0)
		qsort(ranks, count, sizeof(*ranks), highest_first);
	return count;
}

json_t *view_list(const struct picture *picture, const struct selection *selection) {
	const struct subject *subject = selection->subject;
	const struct job *job = picture->roster->job;
	struct span span = span_recent(picture);
	struct rank *ranks = calloc(subject->count(picture) + 1, sizeof(*ranks));
	if (ranks == NULL)
		return NULL;
	uint32_t total = rank_items(span, selection, ranks);
	double *shares = subject == &worker_subject ? span_worker_shares(span) : NULL;
	json_t *rows = json_array();
	for (uint32_t i = selection->offset; i < total && i - selection->offset < selection->limit;
	     i++) {
		struct item_figures item;
		subject->read(span, ranks[i].id, &item);
		json_t *row = json_item(subject, &item);
		if (shares != NULL)
			json_object_set_new(
				row, "stages",
				json_stage_shares(job, shares + ranks[i].id * job->stage_count));
		json_array_append_new(rows, row);
	}
	free(shares);
	free(ranks);
	return json_pack("{siso}", "total", total, "rows", rows);
}

static json_t *all_rows(const struct picture *picture, const struct subject *subject) {
	json_t *list = view_list(picture, &(struct selection){subject, NULL, -1, 0, UINT32_MAX});
	json_t *rows = json_incref(json_object_get(list, "rows"));
	json_decref(list);
	return rows;
}

static json_t *view_stages(const struct picture *picture) {
	const struct job *job = picture->roster->job;
	json_t *rows = all_rows(picture, &stage_subject);
	for (size_t i = 0; i < json_array_size(rows); i++)
		json_object_update_new(
			json_array_get(rows, i),
			json_pack(
				"{sssi}", "op", job->stages[i].info.op->name, "parallelism",
				job->stages[i].info.parallelism));
	return rows;
}

static json_t *view_nodes(const struct picture *picture) {
	const struct job *job = picture->roster->job;
	json_t *nodes = json_array();
	for (uint32_t i = 0; i < job->node_count; i++) {
		const struct reading *reading = picture->readings[i][0];
		json_array_append_new(
			nodes,
			json_pack(
				"{ssss?sisO*}", "node", job->nodes[i].name, "device",
				job->nodes[i].device, "workers", job->nodes[i].worker_count, "nic",
				reading != NULL ? reading->nic : NULL));
	}
	return nodes;
}

json_t *view_job(const struct picture *picture) {
	const struct job *job = picture->roster->job;
	json_t *view = json_pack(
		"{sssssfsIsisisbsIsIsosososo}", "name", job->name, "status",
		picture->running ? "running" : "waiting", "seconds", (double)picture->time / SECOND,
		"restarts", picture->restarts, "task_count", task_subject.count(picture),
		"channel_count", channel_subject.count(picture), "checkpointing",
		job->settings.checkpoint.dir != NULL, "checkpoints_completed",
		picture->checkpoints_completed, "checkpoints_failed", picture->checkpoints_failed,
		"stages", view_stages(picture), "edges", all_rows(picture, &edge_subject), "nodes",
		view_nodes(picture), "checkpoints",
		history_to_json(&picture->checkpoints, HISTORY_SHOWN, false));
	json_object_update(view, picture->diagnosis);
	return view;
}

json_t *view_everything(const struct picture *picture, bool with_channels) {
	json_t *view = view_job(picture);
	for (const struct subject *const *subject = all_subjects; *subject != NULL; subject++)
		if (json_object_get(view, (*subject)->plural) == NULL &&
		    (*subject != &channel_subject || with_channels))
			json_object_set_new(view, (*subject)->plural, all_rows(picture, *subject));
	return view;
}

json_t *view_points(const struct picture *picture, double after) {
	json_t *points = json_array();
	for (size_t i = json_array_size(picture->points); i-- > 0;) {
		json_t *point =
			json_loads(json_string_value(json_array_get(picture->points, i)), 0, NULL);
		if (number_at(point, "time") <= after) {
			json_decref(point);
			break;
		}
		json_array_insert_new(points, 0, point);
	}
	return json_pack("{so}", "points", points);
}

json_t *view_checkpoint(const struct picture *picture, uint64_t id) {
	for (size_t i = 0; i < picture->checkpoints.count; i++)
		if (picture->checkpoints.entries[i].id == id)
			return checkpoint_stats_to_json(&picture->checkpoints.entries[i], true);
	return json_null();
}

json_t *view_point(const struct picture *picture) {
	const struct roster *roster = picture->roster;
	uint64_t milliseconds = picture->time / MILLISECOND;
	json_t *point = json_pack(
		"{sfs[]s[]s[]}", "time", (double)milliseconds / 1000, "records", "busy",
		"backpressured");
	for (uint32_t i = 0; i < roster->job->stage_count; i++) {
		const struct weir_stage *stage = &roster->job->stages[i];
		double records = 0;
		struct task_load most = {0};
		EACH_TASK(task, roster, stage) {
			struct change change = task_change(span_recent(picture), task);
			struct task_load load = task_load(change);
			records += change_rate(
				change,
				stage->info.input_count > 0 ? TASK_RECORDS_IN : TASK_RECORDS_OUT);
			most.busy = fmax(most.busy, load.busy);
			most.held = fmax(most.held, load.held);
		}
		json_array_append_new(json_object_get(point, "records"), json_figure(records));
		json_array_append_new(json_object_get(point, "busy"), json_figure(most.busy));
		json_array_append_new(
			json_object_get(point, "backpressured"), json_figure(most.held));
	}
	return point;
}

json_t *view_packed_point(const struct picture *picture) {
	json_t *point = view_point(picture);
	char *text = json_dumps(point, JSON_COMPACT | JSON_REAL_PRECISION(12));
	json_t *packed = json_string(text);
	free(text);
	json_decref(point);
	return packed;
}
