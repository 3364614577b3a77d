// The whole job at one moment, as the first node knows it: each node's last few readings, and what
// was made of them. A picture never changes once it is shown, so any thread may hold and read it.
#pragma once

#include "control/checkpoint/history.h"
#include "control/metrics/reading.h"
#include "dataplane/base/units.h"

#define PICTURE_DEPTH 11 // readings of each node
#define READING_INTERVAL (200 * MILLISECOND)

// Where each task's rows are in its node's readings. Tasks are numbered by stage, then index.
struct roster {
	const struct plan *plan;
	const struct job *job;
	uint64_t interval; // between readings; longer for a very large job
	uint32_t first_task[STAGES_MAX + 1];
	uint32_t (*rows)[TABLES]; // by node: how many there must be, except for links
	struct roster_task {
		const struct weir_stage *stage;
		uint32_t index;
		uint32_t node;
		uint32_t worker; // among the job's
		uint32_t row;
		uint32_t first_input;
		uint32_t first_output;
	} tasks[];
};

// NULL when out of memory.
struct roster *roster_new(const struct plan *plan);
void roster_free(struct roster *roster);
// Whether the reading has the shape that this node's must have.
bool roster_admits(const struct roster *roster, uint32_t node, const struct reading *reading);

static inline const struct roster_task *
roster_task(const struct roster *roster, const struct weir_stage *stage, uint32_t index) {
	return &roster->tasks[roster->first_task[stage->info.index] + index];
}

#define EACH_TASK(task, roster, stage) \
	for (const struct roster_task *(task) = roster_task(roster, stage, 0); \
	     (task) < roster_task(roster, stage, (stage)->info.parallelism); (task)++)

struct picture {
	atomic_uint references;
	const struct roster *roster;
	bool running;
	uint64_t time; // from the job's first start in this process
	uint64_t restarts;
	uint64_t silence; // as peers_silence gives it
	uint32_t silent_node;
	uint64_t checkpoints_completed;
	uint64_t checkpoints_failed;
	struct history checkpoints; // a copy of the latest
	json_t *points;             // packed; one for each second, oldest first
	json_t *diagnosis;          // as diagnose() gives it
	struct picture *totals; // with each node's node_counters.total; NULL until the job has run
	// By node, the newest first. NULL where there is none yet.
	struct reading *readings[][PICTURE_DEPTH];
};

// An empty picture, or one that holds the same readings as `model`. NULL when out of memory.
struct picture *picture_new(const struct roster *roster, const struct picture *model);
// Takes the reading.
void picture_add(struct picture *picture, uint32_t node, struct reading *reading);
void picture_clear(struct picture *picture);
struct picture *picture_hold(struct picture *picture);
void picture_release(struct picture *picture);
// Whether every node has sent two readings with channels in a row.
bool picture_has_channels(const struct picture *picture);
// NULL if the node has no reading, or it lacks this row.
const uint64_t *
picture_row(const struct picture *picture, uint32_t node, enum table table, uint32_t row);
// [{"key", "share"}], or NULL. Known only for each node's fullest task of a stage.
json_t *picture_hot_keys(const struct picture *picture, const struct roster_task *task);

// The time between two of each node's readings, counted back from the newest. Each node's figures
// are set against its own clock.
struct span {
	const struct picture *picture;
	uint32_t newer;
	uint32_t older;
};

// The latest second or so.
struct span span_recent(const struct picture *picture);

// A row at both ends of a span. What is not known reads as 0.
struct change {
	const uint64_t *before;
	const uint64_t *after;
	double seconds;
};

struct change span_change(struct span span, uint32_t node, enum table table, uint32_t row);

static inline struct change task_change(struct span span, const struct roster_task *task) {
	return span_change(span, task->node, TABLE_TASKS, task->row);
}

static inline double change_level(struct change change, uint32_t column) {
	return (double)change.after[column];
}

static inline double change_amount(struct change change, uint32_t column) {
	return (double)(change.after[column] - min_u64(change.before[column], change.after[column]));
}

static inline double change_rate(struct change change, uint32_t column) {
	return change.seconds > 0 ? change_amount(change, column) / change.seconds : 0;
}

// Of a column of time. It can pass 1 where several tasks' times are summed.
static inline double change_share(struct change change, uint32_t column) {
	return change_rate(change, column) / SECOND;
}

// Shares of a task's time, from 0 to 1.
struct task_load {
	double turns; // on its worker
	double own;   // working, on its worker or off it
	double busy;  // working, or ready to
	double held;  // backpressured
};

struct task_load task_load(struct change change);
// Summed over the nodes.
double edge_rate(struct span span, const struct edge *edge, uint32_t column);
// The share of each of the job's workers that each stage takes: [worker * stage_count + stage].
// The caller frees it. NULL when out of memory.
double *span_worker_shares(struct span span);
