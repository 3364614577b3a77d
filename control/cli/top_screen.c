#include "control/cli/top_screen.h"

#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cli/findings.h"
#include "control/metrics/figures.h"

#include <inttypes.h>

#define LINE_SIZE 1024
#define FINDINGS_SHOWN 3

static void label_stage(const json_t *row, char *to, size_t capacity) {
	snprintf(
		to, capacity, "%s (%s x %" PRIu64 ")", text_at(row, "stage"), text_at(row, "op"),
		integer_at(row, "parallelism"));
}

static void label_task(const json_t *row, char *to, size_t capacity) {
	snprintf(
		to, capacity, "%s[%" PRIu64 "] on %s/%" PRIu64, text_at(row, "stage"),
		integer_at(row, "task"), text_at(row, "node"), integer_at(row, "worker"));
}

static void label_channel(const json_t *row, char *to, size_t capacity) {
	snprintf(
		to, capacity, "%s[%" PRIu64 "] > %s[%" PRIu64 "]", text_at(row, "from_stage"),
		integer_at(row, "from_task"), text_at(row, "to_stage"), integer_at(row, "to_task"));
}

static void label_worker(const json_t *row, char *to, size_t capacity) {
	snprintf(to, capacity, "%s/%" PRIu64, text_at(row, "node"), integer_at(row, "worker"));
}

static void label_link(const json_t *row, char *to, size_t capacity) {
	snprintf(
		to, capacity, "%s/%" PRIu64 " > %s/%" PRIu64, text_at(row, "node"),
		integer_at(row, "worker"), text_at(row, "peer_node"),
		integer_at(row, "peer_worker"));
}

#define TASK_COLUMNS_SHOWN \
	{"busy", "busy_ratio"}, {"backpr", "backpressured_ratio"}, \
		{"level", "backpressure_level", AS_LEVEL}, \
		{"in/s", "records_in_per_second", AS_COUNT}, \
		{"out/s", "records_out_per_second", AS_COUNT}, {"inPool", "in_pool_usage_ratio"}, \
	{ \
		"outPool", "out_pool_usage_ratio" \
	}

static const struct top_list stage_list = {
	"stages",
	(const struct top_column[]){TASK_COLUMNS_SHOWN, {"skew", "skew_ratio", AS_FACTOR}, {NULL}},
	label_stage};

const struct top_list top_lists[TOP_LISTS] = {
	{"tasks",
         (const struct top_column[]){
		 TASK_COLUMNS_SHOWN,
		 {"float", "floating_usage_ratio"},
		 {"excl", "exclusive_usage_ratio"},
		 {"debloat", "debloat_limit_bytes", AS_SIZE},
		 {NULL}},
         label_task},
	{"channels",
         (const struct top_column[]){
		 {"backpr", "backpressured_ratio"},
		 {"rec/s", "records_per_second", AS_COUNT},
		 {"bytes/s", "bytes_per_second", AS_SIZE},
		 {"credits", "credit_frames", AS_COUNT},
		 {"backlog", "backlog_frames", AS_COUNT},
		 {"queued", "queued_frames", AS_COUNT},
		 {"buffers", "buffer_frames", AS_COUNT},
		 {NULL}},
         label_channel},
	{"links",
         (const struct top_column[]){
		 {"sent/s", "frames_sent_per_second", AS_COUNT},
		 {"resent", "resent_ratio"},
		 {"rtt", "round_trip_seconds", AS_TIME},
		 {"min rtt", "round_trip_min_seconds", AS_TIME},
		 {"window", "window_frames", AS_COUNT},
		 {NULL}},
         label_link},
	{"workers",
         (const struct top_column[]){
		 {"useful", "useful_ratio"},
		 {"preempt", "preempted_ratio"},
		 {"mempool", "mempool_usage_ratio"},
		 {NULL}},
         label_worker},
};

static struct human cell(const struct top_column *column, const json_t *row) {
	static const char *const levels[] = {"OK", "LOW", "HIGH"};
	double value = number_at(row, column->field);
	struct human human;
	switch (column->format) {
	case AS_COUNT:
		return human_count(value);
	case AS_SIZE:
		return human_size((uint64_t)value);
	case AS_TIME:
		return human_duration((uint64_t)(value * SECOND));
	case AS_LEVEL:
		snprintf(human.text, sizeof(human.text), "%s", levels[(size_t)value % 3]);
		return human;
	case AS_FACTOR:
		snprintf(human.text, sizeof(human.text), "%.1fx", value);
		return human;
	default:
		snprintf(
			human.text, sizeof(human.text), "%.*f%%", value > 0 && value < 0.095,
			100 * value);
		return human;
	}
}

// Names come last, so that neither their length nor their width can shift a column. A narrow
// terminal loses columns rather than names. With no row, it draws the headings.
static void draw_row(
	const struct top_canvas *canvas, const struct top_list *list, const json_t *row,
	enum top_style style) {
	const int name_room = 22;
	char line[LINE_SIZE];
	char label[LINE_SIZE];
	int used = 0;
	for (const struct top_column *column = list->columns; column->heading != NULL; column++) {
		int width = column->format == AS_SIZE ? 10 : column->format == AS_LEVEL ? 6 : 8;
		if (used + width + name_room > canvas->width)
			break;
		used += snprintf(
			line + used, sizeof(line) - used, "%*s", width,
			row != NULL ? cell(column, row).text : column->heading);
	}
	if (row != NULL)
		list->label(row, label, sizeof(label));
	used += snprintf(line + used, sizeof(line) - used, "  ");
	text_escape(line + used, sizeof(line) - used, row != NULL ? label : list->name);
	canvas->line(style, line);
}

static enum top_style style_of(const json_t *row) {
	return number_at(row, "backpressured_ratio") > BACKPRESSURE_HIGH ? TOP_WARNING : TOP_PLAIN;
}

void top_draw_list(
	const struct top_canvas *canvas, const struct top_list *list, const json_t *rows) {
	draw_row(canvas, list, NULL, TOP_HEADING);
	for (size_t i = 0; i < json_array_size(rows); i++)
		draw_row(canvas, list, json_array_get(rows, i), style_of(json_array_get(rows, i)));
}

// Breaks at spaces.
static void
draw_paragraph(const struct top_canvas *canvas, enum top_style style, const char *text) {
	const size_t width = clamp_u64(canvas->width, 20, LINE_SIZE) - 3;
	char escaped[2 * LINE_SIZE];
	for (text = text_escape(escaped, sizeof(escaped), text); *text != '\0';) {
		char line[LINE_SIZE];
		const char *space = strlen(text) > width ? memrchr(text, ' ', width) : NULL;
		size_t size = space != NULL ? (size_t)(space - text) + 1 : strlen(text);
		snprintf(line, sizeof(line), "  %.*s", (int)size, text);
		canvas->line(style, line);
		text += size;
	}
}

static void draw_title(const struct top_canvas *canvas, const json_t *view) {
	const json_t *entries = json_object_get(view, "checkpoints");
	char line[LINE_SIZE];
	snprintf(
		line, sizeof(line), "%s: %s for %s, %s, %s, %s", text_at(view, "name"),
		text_at(view, "status"),
		human_duration((uint64_t)(number_at(view, "seconds") * SECOND)).text,
		human_many(integer_at(view, "task_count"), "task").text,
		human_many(integer_at(view, "channel_count"), "channel").text,
		human_many(integer_at(view, "restarts"), "restart").text);
	canvas->line(TOP_TITLE, ESCAPED(line));
	if (!true_at(view, "checkpointing"))
		return;
	int used = snprintf(
		line, sizeof(line), "checkpoints: %" PRIu64 " completed, %" PRIu64 " failed",
		integer_at(view, "checkpoints_completed"), integer_at(view, "checkpoints_failed"));
	const json_t *last = NULL;
	for (size_t i = 0; i < json_array_size(entries); i++)
		if (text_at_is(json_array_get(entries, i), "status", "COMPLETED"))
			last = json_array_get(entries, i);
	if (last != NULL)
		snprintf(
			line + used, sizeof(line) - used, "; the last took %s for %s of state",
			human_duration((uint64_t)(number_at(last, "duration_ms") * MILLISECOND))
				.text,
			human_size(integer_at(last, "state_bytes")).text);
	canvas->line(TOP_PLAIN, line);
}

void top_draw_job(const struct top_canvas *canvas, const json_t *view) {
	const json_t *findings = json_object_get(view, "findings");
	const json_t *first = json_array_get(findings, 0);
	const json_t *stages = json_object_get(view, "stages");
	draw_title(canvas, view);
	if (first == NULL)
		canvas->line(
			true_at(view, "settled") ? TOP_GOOD : TOP_PLAIN,
			ESCAPED(text_at(view, "verdict")));
	for (size_t i = 0; i < min_u64(json_array_size(findings), FINDINGS_SHOWN); i++) {
		canvas->line(TOP_BAD, ESCAPED(finding_headline(json_array_get(findings, i)).text));
		if (i == 0)
			draw_paragraph(canvas, TOP_PLAIN, text_at(first, "evidence"));
	}
	canvas->line(TOP_PLAIN, "");
	draw_row(canvas, &stage_list, NULL, TOP_HEADING);
	// Where not all fit, those around the culprit.
	size_t culprit = 0;
	for (size_t i = 0; first != NULL && i < json_array_size(stages); i++)
		if (text_at_is(json_array_get(stages, i), "stage", text_at(first, "stage")))
			culprit = i;
	size_t end = min_u64(max_u64(culprit + 1, canvas->stages_max), json_array_size(stages));
	for (size_t i = end - min_u64(end, canvas->stages_max); i < end; i++) {
		const json_t *row = json_array_get(stages, i);
		draw_row(
			canvas, &stage_list, row,
			text_at_is(row, "stage", text_at(first, "stage")) ? TOP_BAD
									  : style_of(row));
	}
	canvas->line(TOP_PLAIN, "");
}
