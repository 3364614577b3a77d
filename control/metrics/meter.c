#include "control/metrics/meter.h"

#include "control/base/json.h"
#include "control/base/text.h"
#include "dataplane/base/units.h"

#include <inttypes.h>
#include <stdlib.h>

#define CLOCK_TRIES 3
#define HOT_SHARE 0.05
#define HOT_KEYS_SHOWN 3

struct sheet {
	const struct plan *plan;
	bool with_channels;
	uint64_t (*edges)[EDGE_COLUMNS];
	struct buffer texts[TABLES];
};

// The time in each state, the one in progress included.
static void read_times(const struct task_counters *counters, uint64_t now, uint64_t *times) {
	uint64_t since = NEVER;
	uint64_t state = TASK_IDLE;
	for (int tries = 0; tries < CLOCK_TRIES && since != counter_get(&counters->since);
	     tries++) {
		since = counter_get(&counters->since);
		state = counter_get(&counters->state);
		for (int i = 0; i < TASK_STATES; i++)
			times[i] = counter_get(&counters->time[i]);
	}
	if (since != 0 && since < now)
		times[state] += now - since;
}

static void
read_inputs(struct sheet *sheet, const struct gate *gate, uint64_t *edge, uint64_t *task) {
	task[TASK_EXCLUSIVE] += gate->credits.exclusive * gate->channel_count;
	task[TASK_EXCLUSIVE_USED] += counter_get(&gate->credits.exclusive_used);
	task[TASK_FLOATING] += gate->credits.floating;
	task[TASK_FLOATING_USED] += counter_get(&gate->credits.floating_used);
	for (uint32_t i = 0; i < gate->channel_count; i++) {
		const struct input_channel *channel = &gate->channels[i];
		const uint64_t row[INPUT_COLUMNS] = {
			[INPUT_RECORDS] = counter_get(&channel->records),
			[INPUT_BYTES] = counter_get(&channel->bytes),
			[INPUT_QUEUED] = counter_get(&channel->stream.queued),
			[INPUT_BUFFERS] = counter_get(&channel->stream.buffers)};
		edge[EDGE_RECORDS] += row[INPUT_RECORDS];
		edge[EDGE_BYTES] += row[INPUT_BYTES];
		task[TASK_BYTES_IN] += row[INPUT_BYTES];
		if ((task[TASK_CHECKPOINT] & UINT8_MAX) == CHECKPOINT_ALIGNING &&
		    channel->reached != task[TASK_CHECKPOINT] >> 8)
			task[TASK_LATE_CHANNEL] = channel->number;
		if (sheet->with_channels)
			reading_put_row(&sheet->texts[TABLE_INPUTS], TABLE_INPUTS, row);
	}
}

static void read_output(
	struct sheet *sheet, const struct send_stream *channel, uint64_t *edge, uint64_t *task) {
	const uint64_t row[OUTPUT_COLUMNS] = {
		[OUTPUT_CREDITS] = counter_get(&channel->credits),
		[OUTPUT_BACKLOG] = counter_get(&channel->backlog_frames),
		[OUTPUT_CREDIT_WAIT] = counter_get(&channel->credit_wait),
		[OUTPUT_NETWORK_WAIT] = counter_get(&channel->network_wait)};
	edge[EDGE_CREDIT_WAIT] += row[OUTPUT_CREDIT_WAIT];
	edge[EDGE_NETWORK_WAIT] += row[OUTPUT_NETWORK_WAIT];
	task[TASK_CREDITS] += row[OUTPUT_CREDITS];
	task[TASK_BACKLOG] += row[OUTPUT_BACKLOG];
	if (sheet->with_channels)
		reading_put_row(&sheet->texts[TABLE_OUTPUTS], TABLE_OUTPUTS, row);
}

static void read_task(struct sheet *sheet, const struct task *task, uint64_t now) {
	const struct send_pool *output = &task->writer.pool;
	uint64_t row[TASK_COLUMNS] = {
		[TASK_RECORDS_IN] = counter_get(&task->counters.records_in),
		[TASK_RECORDS_OUT] = counter_get(&task->counters.records_out),
		[TASK_BYTES_OUT] = counter_get(&output->bytes),
		[TASK_TURNS] = counter_get(&task->counters.turns),
		[TASK_OUTPUT] = output->stream_count > 0
			? output->stream_count + output->config.shared_max
			: 0,
		[TASK_OUTPUT_USED] = counter_get(&output->frames_held),
		[TASK_DEBLOAT] = counter_get(&task->debloater.published_limit),
		[TASK_CHECKPOINT] = counter_get(&task->counters.checkpoint)};
	read_times(&task->counters, now, row + TASK_TIME);
	for (int i = 0; i < WEIR_GAUGES; i++)
		row[TASK_GAUGE + i] = counter_get(&task->counters.gauges[i]);
	// Gates and output channels are both in the order of the plan's edges.
	const struct gate *gate = task->gates;
	for (uint32_t i = 0; i < sheet->plan->edge_count; i++) {
		const struct edge *edge = &sheet->plan->edges[i];
		if (edge->to == task->handle.info.stage)
			read_inputs(sheet, gate++, sheet->edges[i], row);
		for (uint32_t place = 0;
		     edge->from == task->handle.info.stage && place < edge_width(edge, edge->to);
		     place++)
			read_output(
				sheet, &output->streams[edge->first_output + place],
				sheet->edges[i], row);
	}
	reading_put_row(&sheet->texts[TABLE_TASKS], TABLE_TASKS, row);
}

static void
read_worker(struct sheet *sheet, const struct worker *worker, struct platform *platform) {
	const struct transport_config *config = &worker->transport.config;
	uint64_t row[WORKER_COLUMNS] = {
		[WORKER_USEFUL] = counter_get(&worker->useful_time),
		[WORKER_PREEMPTED] = platform->preempted != NULL
			? platform->preempted(platform, config->queue)
			: 0,
		[WORKER_MBUFS] = config->pool->size,
		[WORKER_MBUFS_USED] = rte_mempool_in_use_count(config->pool)};
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		row[WORKER_DROPS + reason] = transport_drops(&worker->transport, reason);
	reading_put_row(&sheet->texts[TABLE_WORKERS], TABLE_WORKERS, row);
}

static void read_link(struct sheet *sheet, const struct link *link) {
	const struct link_report *report = &link->report;
	uint64_t row[LINK_COLUMNS] = {
		[LINK_WORKER] = link->transport->config.queue,
		[LINK_PEER_NODE] = link->route.node,
		[LINK_PEER_WORKER] = link->peer_queue,
		[LINK_SENT] = counter_get(&report->frames_sent),
		[LINK_RESENT] = counter_get(&report->frames_resent),
		[LINK_RECEIVED] = counter_get(&report->frames_received),
		[LINK_WAITED] = counter_get(&report->waited),
		[LINK_ROUND_TRIP] = counter_get(&report->round_trip),
		[LINK_ROUND_TRIP_MIN] = counter_get(&report->round_trip_min),
		[LINK_WINDOW] = counter_get(&report->window)};
	for (int reason = 0; reason < DROP_REASON_COUNT; reason++)
		row[LINK_DROPS + reason] = counter_get(&report->drops[reason]);
	reading_put_row(&sheet->texts[TABLE_LINKS], TABLE_LINKS, row);
}

// A key as inert text: in quotes, or as a number if it looks like a small 64-bit one.
static json_t *key_label(const struct hot_key *key) {
	uint64_t number = 0;
	size_t size = min_u64(key->size, sizeof(key->start));
	memcpy(&number, key->start, sizeof(number));
	if (key->size == sizeof(number) && key->start[sizeof(number) - 1] == 0)
		return json_sprintf("%" PRIu64, number);
	char text[6 * sizeof(key->start) + 1];
	text_escape_bytes(text, sizeof(text), key->start, size);
	return json_sprintf("\"%s%s\"", text, size < key->size ? "..." : "");
}

static void add_hot_keys(json_t *list, const struct task *task) {
	struct hot_key keys[HOT_KEYS];
	uint32_t count = min_u64(hot_keys_read(&task->hot_keys, HOT_SHARE, keys), HOT_KEYS_SHOWN);
	if (count == 0)
		return;
	json_t *shown = json_array();
	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(
			shown,
			json_pack("{sosf}", "key", key_label(&keys[i]), "share", keys[i].share));
	json_array_append_new(
		list,
		json_pack(
			"{sisiso}", "stage", task->handle.info.stage->info.index, "task",
			task->handle.info.index, "keys", shown));
}

// Those of the task of each stage that has taken the most records since the last reading.
static json_t *read_hot_keys(struct meter *meter, const struct execution *execution) {
	json_t *list = json_array();
	const struct task *fullest = NULL;
	uint64_t most = 0;
	for (uint32_t i = 0; i < execution->task_count; i++) {
		const struct task *task = execution->tasks[i];
		uint64_t records = counter_get(&task->counters.records_in);
		if (fullest == NULL || records - meter->records_seen[i] > most) {
			fullest = task;
			most = records - meter->records_seen[i];
		}
		meter->records_seen[i] = records;
		if (i + 1 == execution->task_count ||
		    execution->tasks[i + 1]->handle.info.stage != task->handle.info.stage) {
			add_hot_keys(list, fullest);
			fullest = NULL;
		}
	}
	return list;
}

json_t *meter_read(
	struct meter *meter, const struct execution *execution, struct platform *platform,
	uint64_t now) {
	const struct plan *plan = execution->plan;
	void *edges = calloc(plan->edge_count + 1, sizeof(uint64_t[EDGE_COLUMNS]));
	struct sheet sheet = {plan, meter->with_channels, edges};
	if (meter->records_seen == NULL)
		meter->records_seen = calloc(execution->task_count + 1, sizeof(uint64_t));
	if (edges == NULL || meter->records_seen == NULL) {
		free(edges);
		return NULL;
	}
	for (uint32_t i = 0; i < execution->task_count; i++)
		read_task(&sheet, execution->tasks[i], now);
	for (uint32_t i = 0; i < plan->edge_count; i++)
		reading_put_row(&sheet.texts[TABLE_EDGES], TABLE_EDGES, sheet.edges[i]);
	for (uint32_t i = 0; i < execution->worker_count; i++)
		read_worker(&sheet, execution->workers[i], platform);
	struct link_cursor cursor = {0};
	for (const struct link *link; (link = execution_next_link(execution, &cursor)) != NULL;)
		read_link(&sheet, link);
	free(edges);
	return json_pack(
		"{sososo*}", "tables", reading_pack(sheet.texts), "hot_keys",
		read_hot_keys(meter, execution), "nic",
		platform->nic_counters != NULL ? platform->nic_counters(platform) : NULL);
}

void meter_reset(struct meter *meter) {
	free(meter->records_seen);
	*meter = (struct meter){0};
}
