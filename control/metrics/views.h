// A picture as JSON, for the page, `weir top` and scripts. All return NULL when out of memory.
#pragma once

#include "control/metrics/figures.h"

// Which items of a subject to give.
struct selection {
	const struct subject *subject;
	const struct weir_stage *stage; // NULL for all
	int sort;                       // a figure, highest first; -1 for the job's order
	uint32_t offset;
	uint32_t limit;
};

// From the words of a request, of which `stage` and `sort` may be NULL. Rejects unknown ones.
int selection_parse(
	const struct job *job, const char *subject, const char *stage, const char *sort,
	struct selection *selection, struct weir_error *error);

// {"total", "rows": [...]}
json_t *view_list(const struct picture *picture, const struct selection *selection);
// The job, its diagnosis, stages, edges and nodes, and its checkpoints without their tasks.
json_t *view_job(const struct picture *picture);
// The same, and every task, link and worker; and channels if asked.
json_t *view_everything(const struct picture *picture, bool with_channels);
// The points later than `after` seconds.
json_t *view_points(const struct picture *picture, double after);
// A checkpoint's entry with its tasks; JSON's null if it is not known.
json_t *view_checkpoint(const struct picture *picture, uint64_t id);
// {"time", "records": [...], "busy": [...], "backpressured": [...]}, by stage.
json_t *view_point(const struct picture *picture);
// The same as a string, to be kept: a tree's dozens of allocations would each pin a page of the
// heap.
json_t *view_packed_point(const struct picture *picture);
