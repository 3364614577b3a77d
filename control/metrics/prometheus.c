#include "control/metrics/prometheus.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "control/checkpoint/history.h"
#include "control/metrics/figures.h"

#include <inttypes.h>
#include <stdlib.h>

// The format can carry a newline. Other control codes are spelled out, as in a terminal.
static void put_label(FILE *out, const char *name, const char *text) {
	fprintf(out, ",%s=\"", name);
	while (*text != '\0') {
		char line[2048];
		size_t size = strcspn(text, "\n");
		text_escape_bytes(line, sizeof(line), text, size);
		for (const char *at = line; *at != '\0'; at++) {
			if (*at == '\\' || *at == '"')
				fputc_unlocked('\\', out);
			fputc_unlocked(*at, out);
		}
		text += size;
		if (*text == '\n') {
			fputs_unlocked("\\n", out);
			text++;
		}
	}
	fputc_unlocked('"', out);
}

struct metric_family {
	FILE *out;
	char start[192]; // of each of its lines, up to and including the first label
};

static struct metric_family
open_family(FILE *out, const struct picture *picture, const char *subject, struct figure figure) {
	struct metric_family family = {out};
	fprintf(out, "# HELP weir_%s_%s %s\n# TYPE weir_%s_%s %s\n", subject, figure.name,
	        figure.help, subject, figure.name,
	        figure.kind == FIGURE_COUNTER ? "counter" : "gauge");
	// A job's name is plain. Prometheus keeps the label "job" for itself.
	snprintf(
		family.start, sizeof(family.start), "weir_%s_%s{job_name=\"%s\"", subject,
		figure.name, picture->roster->job->name);
	return family;
}

static void start_line(const struct metric_family *family, const char *labels) {
	fputs_unlocked(family->start, family->out);
	fputs_unlocked(labels, family->out);
}

static void end_line(const struct metric_family *family, double value) {
	if (value == 0)
		fputs_unlocked("} 0\n", family->out);
	else if (value < 0x1p63 && value == (double)(uint64_t)value)
		fprintf(family->out, "} %" PRIu64 "\n", (uint64_t)value);
	else
		fprintf(family->out, "} %.9f\n", value);
}

// A family's lines must stay together, so the items are read first.
struct metric_row {
	double values[FIGURES_MAX];
	const uint64_t *drops;
	long labels; // its place in the text of all labels
};

// Returns the end of the rows.
static struct metric_row *
read_rows(FILE *labels, struct span span, const struct subject *subject, struct metric_row *rows) {
	for (uint32_t id = 0, count = subject->count(span.picture); id < count; id++) {
		struct item_figures item;
		subject->read(span, id, &item);
		if (item.unknown)
			continue;
		*rows = (struct metric_row){.drops = item.drops, .labels = ftell(labels)};
		memcpy(rows++->values, item.values, sizeof(item.values));
		for (const struct label *label = item.labels; label->name != NULL; label++)
			if (label->text != NULL)
				put_label(labels, label->name, label->text);
			else
				fprintf(labels, ",%s=\"%u\"", label->name, label->number);
		fputc('\0', labels);
	}
	return rows;
}

static void write_rows(
	FILE *out, const struct picture *picture, const struct subject *subject, bool counters,
	const struct metric_row *rows, const struct metric_row *end, const char *labels) {
	for (uint32_t i = 0; i < subject->figure_count && rows < end; i++) {
		enum figure_kind kind = subject->figures[i].kind;
		if (kind == FIGURE_RATE || (kind == FIGURE_COUNTER) != counters)
			continue;
		struct metric_family family =
			open_family(out, picture, subject->name, subject->figures[i]);
		for (const struct metric_row *row = rows; row < end; row++) {
			start_line(&family, labels + row->labels);
			end_line(&family, row->values[i]);
		}
	}
	if (!counters || rows == end || rows->drops == NULL)
		return;
	struct metric_family family = open_family(
		out, picture, subject->name,
		(struct figure){"drops_total", FIGURE_COUNTER, "Frames thrown away, by reason"});
	for (const struct metric_row *row = rows; row < end; row++) {
		for (int reason = 0; reason < DROP_REASON_COUNT; reason++) {
			// Links are many, and most reasons never arise.
			if (row->drops[reason] == 0 && subject == &link_subject)
				continue;
			start_line(&family, labels + row->labels);
			put_label(out, "reason", drop_names[reason]);
			end_line(&family, (double)row->drops[reason]);
		}
	}
}

// Writes either the subject's counters or its other figures.
static int write_subject(
	FILE *out, const struct picture *picture, const struct subject *subject, bool counters) {
	char *labels = NULL;
	size_t size = 0;
	struct metric_row *rows = calloc(subject->count(picture) + 1, sizeof(*rows));
	FILE *stream = rows != NULL ? open_memstream(&labels, &size) : NULL;
	const struct metric_row *end =
		stream != NULL ? read_rows(stream, span_recent(picture), subject, rows) : rows;
	int result = stream != NULL && fclose(stream) == 0 ? 0 : -1;
	if (result == 0)
		write_rows(out, picture, subject, counters, rows, end, labels);
	free(labels);
	free(rows);
	return result;
}

static void write_job(FILE *out, const struct picture *picture) {
	const struct checkpoint_stats *last = history_last_completed(&picture->checkpoints);
	const struct checkpoint_stats shown = last != NULL ? *last : (struct checkpoint_stats){0};
	const struct {
		struct figure figure;
		double value;
	} figures[] = {
		{{"running", FIGURE_AMOUNT, "1, or 0 while it waits for a node"}, picture->running},
		{{"uptime_seconds", FIGURE_AMOUNT, "Time from its start"},
	         (double)picture->time / SECOND},
		{{"restarts_total", FIGURE_COUNTER, "Recoveries"}, (double)picture->restarts},
		{{"checkpoints_completed_total", FIGURE_COUNTER, "Checkpoints that completed"},
	         (double)picture->checkpoints_completed},
		{{"checkpoints_failed_total", FIGURE_COUNTER, "Checkpoints that failed"},
	         (double)picture->checkpoints_failed},
		{{"last_checkpoint_duration_seconds", FIGURE_AMOUNT, "From trigger to completion"},
	         (double)shown.duration / SECOND},
		{{"last_checkpoint_state_bytes", FIGURE_AMOUNT, "All the state that it holds"},
	         (double)shown.state_bytes},
		{{"last_checkpoint_written_bytes", FIGURE_AMOUNT, "What it wrote"},
	         (double)shown.written_bytes},
		{{"last_checkpoint_in_flight_bytes", FIGURE_AMOUNT, "Channel data that it saved"},
	         (double)shown.in_flight_bytes},
	};
	for (size_t i = 0; i < COUNT_OF(figures); i++) {
		// Until the job has started, its restarts are not known, and 0 would pass for a
		// reset.
		if (figures[i].figure.kind == FIGURE_COUNTER && picture->totals == NULL)
			continue;
		struct metric_family family = open_family(out, picture, "job", figures[i].figure);
		start_line(&family, "");
		end_line(&family, figures[i].value);
	}
}

static void write_findings(FILE *out, const struct picture *picture) {
	struct metric_family family = open_family(
		out, picture, "job",
		(struct figure){"finding", FIGURE_AMOUNT, "Its rank, from 1 for the root cause"});
	const json_t *findings = json_object_get(picture->diagnosis, "findings");
	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);
		start_line(&family, "");
		put_label(out, "cause", text_at(finding, "cause"));
		put_label(out, "stage", text_at(finding, "stage"));
		put_label(out, "node", text_at(finding, "node"));
		end_line(&family, (double)i + 1);
	}
}

static void write_nics(FILE *out, const struct picture *picture) {
	const struct job *job = picture->roster->job;
	struct metric_family family = open_family(
		out, picture, "nic",
		(struct figure){"events_total", FIGURE_COUNTER, "The device's own counters"});
	for (uint32_t node = 0; node < job->node_count; node++) {
		const struct reading *reading = picture->readings[node][0];
		json_t *counters = reading != NULL ? reading->nic : NULL;
		const char *name = NULL;
		const json_t *value = NULL;
		json_object_foreach (counters, name, value) {
			start_line(&family, "");
			put_label(out, "node", job->nodes[node].name);
			put_label(out, "counter", name);
			end_line(&family, json_number_value(value));
		}
	}
}

int prometheus_write(FILE *out, const struct picture *picture, bool with_channels) {
	write_job(out, picture);
	write_findings(out, picture);
	write_nics(out, picture);
	for (const struct subject *const *subject = all_subjects; *subject != NULL; subject++) {
		bool is_channel = *subject == &channel_subject;
		if (is_channel && !with_channels)
			continue;
		// Channels are read only on request, so their counters cover only this attempt.
		const struct picture *counted = is_channel ? picture : picture->totals;
		if ((counted != NULL && write_subject(out, counted, *subject, true) < 0) ||
		    write_subject(out, picture, *subject, false) < 0)
			return -1;
	}
	return 0;
}
