// `on-error` and `bad-records`, for a source with a `run` thread.
//
// A skipped record is counted, sampled in the log, and written to the folder exactly once. What a
// split has skipped is saved behind its position, so a source that uses this module must:
//
//   - list BAD_RECORDS_OPTIONS, and name one of its gauges BAD_RECORDS_GAUGE;
//   - begin its stage's data with a zeroed bad_records_stage, and call the stage's functions below;
//   - read restored positions through bad_records_position;
//   - mark with bad_records_mark in place of weir_mark, and leave weir_committed to this module;
//   - mark a split after skipping a record of it, as it would after sending one;
//   - begin `run` with bad_records_start and end it with bad_records_finish.
//
// All of that holds with `on-error: fail` too, since the options may change at a restore.
#pragma once

#include <weir.h>

#define BAD_RECORDS_GAUGE "bad_records"

extern const char *const on_error_choices[];

// clang-format off
#define BAD_RECORDS_OPTIONS \
	{"on-error", WEIR_CHOICE, "fail", on_error_choices, .tuning = true, \
	 .help = "What a bad record does: fail the job, or be skipped and counted"}, \
	{"bad-records", WEIR_PATH, .tuning = true, .help = "A folder for the skipped records"}
// clang-format on

// For the job reader: rejects a folder that a stage reads from or writes to. Returns 0 or -1.
int bad_records_check_job(
	const struct weir_stage *stages, uint32_t count, struct weir_error *error);

// ---- The stage: these return 0 or -1 ----

struct bad_records;

struct bad_records_stage {
	struct bad_records **tasks; // by index; NULL unless open in this process
};

// Whether the stage has `on-error: skip`.
bool bad_records_are_skipped(const struct weir_stage *stage);
// In `prepare`.
int bad_records_prepare(const struct weir_stage *stage, struct weir_error *error);
// In `inspect`.
int bad_records_inspect(const struct weir_stage *stage, struct weir_error *error);
// The `admit` callback.
int bad_records_admit(
	const struct weir_stage *stage, const struct weir_run *run, bool resumes,
	struct weir_error *error);
// The `succeed` callback, which commits the last records and logs the count.
int bad_records_succeed(
	const struct weir_stage *stage, const struct weir_run *run, struct weir_error *error);
// In `release`.
void bad_records_release(struct bad_records_stage *all);

// ---- A task: these return 0, WEIR_CLOSED, or -1 with the task's error set ----

// In `open`: finishes what the restored checkpoint left to commit. `gauge` is the index of
// BAD_RECORDS_GAUGE. NULL on failure.
struct bad_records *bad_records_open(struct weir_task *task, uint32_t gauge);
// In `close`. Does nothing for NULL.
void bad_records_close(struct bad_records *bad);

// The source's own part of an entry of weir_restored.
struct weir_bytes bad_records_position(struct weir_bytes entry);

// First in `run`.
int bad_records_start(struct bad_records *bad, struct weir_endpoint *endpoint);

// Call with the reason in the task's error. `origin` says where the record is, as in "in.csv:12",
// and `record` is its exact bytes. With `on-error: fail` this returns -1, having put the origin
// before the reason and the way to skip after it.
int bad_records_skip(
	struct bad_records *bad, uint32_t split, const char *origin, struct weir_bytes record);
// The same in pieces, for a record that is too long to hold. Call nothing else in between.
int bad_records_begin(struct bad_records *bad, uint32_t split, const char *origin);
int bad_records_continue(struct bad_records *bad, struct weir_bytes piece);
int bad_records_end(struct bad_records *bad);

// As weir_mark, followed by bad_records_commit.
int bad_records_mark(struct bad_records *bad, uint32_t split, struct weir_bytes position);
// Makes the records of completed checkpoints visible. A source that waits for input calls this
// after each weir_wait, which a commit ends. Everything sent or skipped must have been marked.
int bad_records_commit(struct bad_records *bad);

// Last in `run`, which returns its result. `result` is that of the reading: after 0 this ends the
// stream, and stays for the commits that are still to come. Never returns WEIR_CLOSED.
int bad_records_finish(struct bad_records *bad, int result);
