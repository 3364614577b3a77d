#include "control/monitor/prometheus.h"

#include "control/base/text.h"
#include "control/diagnosis/diagnosis.h"
#include "control/metrics/groups.h"

#include <inttypes.h>
#include <stdlib.h>

// Prometheus has an escape for a newline. Other control codes are spelled out as in a terminal.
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
	char start[192]; // what each of its lines begins with: the name and the first label
};

static struct metric_family
open_family(FILE *out, const struct metrics *metrics, const char *group, struct metric metric) {
	struct metric_family family = {out};
	fprintf(out, "# HELP weir_%s_%s %s\n# TYPE weir_%s_%s %s\n", group, metric.name,
	        metric.help, group, metric.name,
	        metric.kind == METRIC_COUNTER ? "counter" : "gauge");
	// A job's name needs no escaping. Prometheus keeps the label "job" for itself.
	snprintf(
		family.start, sizeof(family.start), "weir_%s_%s{job_name=\"%s\"", group,
		metric.name, metrics->index->job->name);
	return family;
}

// `labels` are already formatted. `more`, if not NULL, has further names and values, and ends with
// NULL.
static void write_line(
	const struct metric_family *family, const char *labels, const char *const *more,
	double value) {
	fputs_unlocked(family->start, family->out);
	fputs_unlocked(labels, family->out);
	for (; more != NULL && *more != NULL; more += 2)
		put_label(family->out, more[0], more[1]);
	if (value == 0)
		fputs_unlocked("} 0\n", family->out);
	else if (value < 0x1p63 && value == (double)(uint64_t)value)
		fprintf(family->out, "} %" PRIu64 "\n", (uint64_t)value);
	else
		fprintf(family->out, "} %.9f\n", value);
}

// Reads the items that have values, and writes each one's labels to `labels` as a C string, so that
// they are formatted once rather than for every metric. Returns the end of the items.
static struct metric_item *read_items(
	struct period period, const struct metric_group *group, struct metric_item *item,
	FILE *labels) {
	for (uint32_t id = 0, count = group->count(period); id < count; id++) {
		group->read(period, id, item);
		if (item->unknown)
			continue;
		for (const struct label *label = item++->labels; label->name != NULL; label++)
			if (label->text != NULL)
				put_label(labels, label->name, label->text);
			else
				fprintf(labels, ",%s=\"%u\"", label->name, label->number);
		fputc('\0', labels);
	}
	return item;
}

static void write_drops(
	const struct metric_family *family, const char *labels, const uint64_t *drops,
	bool with_zeros) {
	for (int reason = 0; drops != NULL && reason < DROP_REASON_COUNT; reason++) {
		const char *more[] = {"reason", drop_names[reason], NULL};
		if (drops[reason] > 0 || with_zeros)
			write_line(family, labels, more, (double)drops[reason]);
	}
}

// Writes either the group's counters or its other metrics. The format wants all lines of a metric
// together, so all items are read first.
static int
write_group(FILE *out, struct period period, const struct metric_group *group, bool counters) {
	static const struct metric drops = {
		"drops_total", METRIC_COUNTER, "Frames thrown away, by reason"};
	char *labels = NULL;
	size_t size = 0;
	struct metric_item *items = calloc(group->count(period) + 1, sizeof(*items));
	FILE *stream = items != NULL ? open_memstream(&labels, &size) : NULL;
	const struct metric_item *end =
		stream != NULL ? read_items(period, group, items, stream) : items;
	int result = stream != NULL && fclose(stream) == 0 ? 0 : -1;
	for (uint32_t i = 0;
	     result == 0 && items < end && i < group->metric_count + (items->drops != NULL); i++) {
		const struct metric *metric = i < group->metric_count ? &group->metrics[i] : &drops;
		if (metric->kind == METRIC_RATE || (metric->kind == METRIC_COUNTER) != counters)
			continue;
		struct metric_family family =
			open_family(out, period.metrics, group->name, *metric);
		const char *own_labels = labels;
		for (const struct metric_item *item = items; item < end; item++) {
			// Counts of 0 are left out for links, because there are many links and most
			// reasons for a drop never arise.
			if (metric == &drops)
				write_drops(&family, own_labels, item->drops, group != &link_group);
			else
				write_line(&family, own_labels, NULL, item->values[i]);
			own_labels += strlen(own_labels) + 1;
		}
	}
	free(labels);
	free(items);
	return result;
}

static void write_job(FILE *out, const struct metrics *metrics) {
	const struct checkpoint_stats *last = history_last_completed(&metrics->checkpoints);
	const struct checkpoint_stats shown = last != NULL ? *last : (struct checkpoint_stats){0};
	const struct {
		struct metric metric;
		double value;
	} series[] = {
		{{"running", METRIC_AMOUNT, "1, or 0 while it waits for a node"}, metrics->running},
		{{"uptime_seconds", METRIC_AMOUNT, "Time from its start"},
	         (double)metrics->time / SECOND},
		{{"restarts_total", METRIC_COUNTER, "Recoveries"}, (double)metrics->restarts},
		{{"checkpoints_completed_total", METRIC_COUNTER, "Checkpoints that completed"},
	         (double)metrics->checkpoints_completed},
		{{"checkpoints_failed_total", METRIC_COUNTER, "Checkpoints that failed"},
	         (double)metrics->checkpoints_failed},
		{{"last_checkpoint_duration_seconds", METRIC_AMOUNT, "From trigger to completion"},
	         (double)shown.duration / SECOND},
		{{"last_checkpoint_state_bytes", METRIC_AMOUNT, "All the state that it holds"},
	         (double)shown.state_bytes},
		{{"last_checkpoint_written_bytes", METRIC_AMOUNT, "What it wrote"},
	         (double)shown.written_bytes},
		{{"last_checkpoint_in_flight_bytes", METRIC_AMOUNT, "Channel data that it saved"},
	         (double)shown.in_flight_bytes},
	};
	for (size_t i = 0; i < COUNT_OF(series); i++) {
		// Until the job has started, its restarts are not known, and Prometheus would take
		// 0 for a reset of the counter.
		if (series[i].metric.kind == METRIC_COUNTER && !metrics->started)
			continue;
		struct metric_family family = open_family(out, metrics, "job", series[i].metric);
		write_line(&family, "", NULL, series[i].value);
	}
}

static void write_findings(FILE *out, const struct metrics *metrics) {
	const struct metric rank = {
		"finding", METRIC_AMOUNT, "Its rank, from 1 for the root cause"};
	struct metric_family family = open_family(out, metrics, "job", rank);
	struct findings findings = diagnose(metrics, false).findings;
	for (uint32_t i = 0; i < findings.count; i++) {
		const struct finding *finding = &findings.items[i];
		const char *stage = finding->task != NULL ? finding->task->stage->info.name : "";
		const char *more[] = {"cause", cause_name(finding->cause), "stage", stage,
		                      "node",  finding->node->name,        NULL};
		write_line(&family, "", more, i + 1);
	}
	free(findings.items);
}

static void write_nics(FILE *out, const struct metrics *metrics) {
	const struct metric events = {"events_total", METRIC_COUNTER, "The device's own counters"};
	struct metric_family family = open_family(out, metrics, "nic", events);
	for (uint32_t node = 0; node < metrics->node_count; node++) {
		const char *more[] = {
			"node", metrics->index->job->nodes[node].name, "counter", NULL, NULL};
		const json_t *value = NULL;
		json_object_foreach (
			sample_detail(metrics->samples[node][0], "nic"), more[3], value)
			write_line(&family, "", more, json_number_value(value));
	}
}

int prometheus_write(FILE *out, const struct metrics *metrics, bool with_channels) {
	const struct period cumulative = {metrics, SAMPLE_CUMULATIVE, SAMPLE_CUMULATIVE};
	write_job(out, metrics);
	write_findings(out, metrics);
	write_nics(out, metrics);
	for (const struct metric_group *const *group = metric_groups; *group != NULL; group++) {
		if (*group == &channel_group && !with_channels)
			continue;
		// Channels are sampled only on request, so their counters cover only this attempt.
		struct period counted =
			*group == &channel_group ? last_second(metrics) : cumulative;
		if ((metrics->started && write_group(out, counted, *group, true) < 0) ||
		    write_group(out, last_second(metrics), *group, false) < 0)
			return -1;
	}
	return 0;
}
