// A metrics snapshot as JSON, for the web page, `weir top` and scripts. All views are NULL when out
// of memory. diagnose() explains `names_keys`.
#pragma once

#include "control/metrics/groups.h"

// Which items of a group to list.
struct selection {
	const struct metric_group *group;
	const struct weir_stage *stage; // NULL for all
	int sort; // the metric to sort by, highest first; -1 for the job's order
	uint32_t offset;
	uint32_t limit;
};

// From the words of a request, of which `stage` and `sort` may be NULL. Rejects unknown ones.
int selection_parse(
	const struct job *job, const char *group, const char *stage, const char *sort,
	struct selection *selection, struct weir_error *error);

// {"total", "rows": [...]}
json_t *view_list(const struct metrics *metrics, const struct selection *selection);
// {"findings", "settled", "verdict"}
json_t *view_diagnosis(const struct metrics *metrics, bool names_keys);
// The job, its diagnosis, stages, edges and nodes, and its checkpoints without their tasks.
json_t *view_job(const struct metrics *metrics, bool names_keys);
// view_job, and the items of all other groups.
json_t *view_everything(const struct metrics *metrics, bool with_channels);
// A checkpoint with its tasks; JSON's null if it is not known.
json_t *view_checkpoint(const struct metrics *metrics, uint64_t id);
// The counts of dropped frames that are not 0, by reason.
json_t *view_drops(const uint64_t drops[DROP_REASON_COUNT]);
// A point of the page's charts: {"time", "records", "busy", "backpressured"}, of which the last
// three are arrays by stage. It is given as a string of JSON text, because points are kept for
// minutes, and the many small allocations of a JSON tree would fragment the heap.
json_t *view_point(const struct metrics *metrics);
// {"points": [...]}, with those later than `after` seconds.
json_t *view_points(const struct metrics *metrics, double after);
