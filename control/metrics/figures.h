// The figures that users see, for each kind of thing in a job. JSON and Prometheus are both written
// from these tables, so they have the same names and values. docs/metrics.md lists them.
#pragma once

#include "control/metrics/picture.h"

#define FIGURES_MAX 32
#define LABELS_MAX 6

// Flink's levels of backpressure: OK up to the first, HIGH above the second.
#define BACKPRESSURE_LOW 0.1
#define BACKPRESSURE_HIGH 0.5

enum figure_kind {
	FIGURE_COUNTER,
	FIGURE_AMOUNT, // a level that adds up over tasks
	FIGURE_RATIO,  // one that does not: a stage shows its highest
	FIGURE_RATE,   // left out for Prometheus, which works rates out itself
};

struct figure {
	const char *name;
	enum figure_kind kind;
	const char *help;
};

// A text, or if that is NULL a number.
struct label {
	const char *name;
	const char *text;
	uint32_t number;
};

struct item_figures {
	struct label labels[LABELS_MAX + 1]; // up to a NULL name
	double values[FIGURES_MAX];
	const struct weir_stage *stages[2]; // those that it belongs to, if any
	const uint64_t *drops;              // by reason, or NULL
	bool unknown;                       // Prometheus gets no series for it
};

struct subject {
	const char *name;
	const char *plural;
	const struct figure *figures;
	uint32_t figure_count;
	uint32_t (*count)(const struct picture *picture);
	void (*read)(struct span span, uint32_t id, struct item_figures *item);
};

extern const struct subject stage_subject, task_subject, edge_subject, channel_subject,
	link_subject, worker_subject, gauge_subject;
extern const struct subject *const all_subjects[]; // ends with NULL

static inline bool item_belongs(const struct item_figures *item, const struct weir_stage *stage) {
	return stage == NULL || item->stages[0] == stage || item->stages[1] == stage;
}

static inline double ratio_of(double part, double whole) {
	return whole > 0 ? part / whole : 0;
}

// Defines a subject's figures from X(ID, name, KIND, help), and an enum of their places.
#define FIGURE_ID(id, name, kind, help) id,
#define FIGURE_ROW(id, name, kind, help) {name, FIGURE_##kind, help},
#define DEFINE_FIGURES(table, LIST) \
	enum { LIST(FIGURE_ID) }; \
	static const struct figure table[] = {LIST(FIGURE_ROW)}; \
	static_assert(COUNT_OF(table) <= FIGURES_MAX, "an item has room for all its figures")
