// A stage of a job, as the job reader fills it in and the workers and operators read it.
#pragma once

#include "dataplane/base/buffer.h"

// Where something was written: "job.yaml:12", or "-D key".
typedef const char *origin;

struct option_value {
	const char *text; // as written, or the default; NULL if there is neither
	int64_t integer;
	double number;
	origin origin;                 // NULL unless the user gave it
	const char *written;           // `text` before a path was resolved
	const struct weir_pair *pairs; // of a mapping, which has no text
};

struct stage_fact {
	struct stage_fact *next;
	bool shared;
	const char *value;
	char name[];
};

struct task_place {
	uint16_t node;
	uint16_t worker; // within the node
};

#define EVERY_NODE UINT32_MAX

// What built-in operators and the job's graph tell each other beyond weir.h. Trailers are explained
// in dataplane/record/trailer.h.
struct stage_flags {
	// An operator's `prepare` sets these.
	bool adds_trailers;  // it sends Kafka messages, with trailers if a later stage reads them
	bool reads_trailers; // it writes Kafka messages, and needs those of each key in order
	bool checkpoints_at_start; // its start position would be different after a crash
	bool reads_null_marks;     // it is a sink that knows NULL_MARK
	bool parses_text;          // it is a source that follows enum input_rules

	// The job loader sets these, which describe the stages that receive its records.
	bool feeds_trailer_reader;       // directly, or through stages that only pass records on
	bool feeds_plain_reader;         // likewise
	bool feeds_reader_without_nulls; // directly

	bool has_first_rules; // the run began in version 0.1.0, whose input rules it keeps
};

struct weir_stage {
	struct weir_stage_info info;
	origin origin;
	unsigned traits;              // the operator's, and those that `prepare` added
	uint32_t tasks_max;           // 0 for no limit
	struct option_value *options; // in the order of info.op->options
	struct task_place *places;    // one for each task
	uint32_t here;                // the node that this process is, or EVERY_NODE
	struct stage_fact *facts;     // newest first
	// The description that its records will have, if `inspect` could tell. Else it is empty.
	struct buffer expected_output;
	enum weir_combining combining;
	uint64_t combining_window;
	struct stage_flags flags;
	void *data;
	struct endpoint_registry *registry; // in a job that a program has started
	bool abandoned;
};

// Calls the operator's `release` and frees the facts.
void stage_release(struct weir_stage *stage);
// In `prepare`, for an operator whose records may be larger than what it is given. The stages after
// it take such records too.
void stage_widen_records(struct weir_stage *stage, uint64_t size);
bool stage_runs_on(const struct weir_stage *stage, uint32_t node);
// As weir_reject_option, with the message that `error` already has.
int stage_blame_option(const struct weir_stage *stage, const char *name, struct weir_error *error);
// The `release` callback of an operator whose stage's data is one allocation.
void stage_free_data(struct weir_stage *stage);
// Notes that the stage's operator is stuck in a callback and that weir has stopped waiting for it.
// The memory that it can reach must then never be freed.
void stage_abandon(const struct weir_stage *stage);
// Turns a callback's result into 0 or -1, and supplies a message if it failed without one.
int stage_outcome(
	const struct weir_stage *stage, const char *callback, int result, struct weir_error *error);

// Calls one of the operator's stage callbacks, if it has it, with `error` as the last argument.
#define STAGE_CALL(stage, callback, error, ...) \
	((stage)->info.op->callback == NULL \
	         ? 0 \
	         : (*(error) = (struct weir_error){0}, \
	            stage_outcome( \
			    stage, #callback, \
			    (stage)->info.op->callback(stage, ##__VA_ARGS__, error), error)))
