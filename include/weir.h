// libweir: operators of your own, endpoints for your own threads, and jobs inside your program.
//
// A job is a graph of stages. Each stage runs one operator as several tasks. An operator either
// works on a pinned worker, in short non-blocking callbacks, or through an endpoint: on a thread
// that weir starts for its `run` callback, or on a thread of the program.
//
// Errors: a function that can fail returns -1 (or NULL) and fills in a struct weir_error.
// Growth: zero each struct that you fill in, as an initializer does. New fields take the place of
// `reserved`, and structs that weir hands out by pointer grow at their end.
#ifndef WEIR_H
#define WEIR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define WEIR_PRINTF(text, first) __attribute__((format(printf, text, first)))

struct weir_stage;
struct weir_task;
struct weir_endpoint;
struct weir_job;

// ---- Errors ----

// The values are the exit statuses of the command line.
enum weir_fault { WEIR_FAILED = 1, WEIR_REJECTED = 2 };

struct weir_error {
	enum weir_fault fault;
	char text[1024];
};

// Both return -1. Fail: something broke while running. Reject: the job cannot run as written.
int weir_fail(struct weir_error *error, const char *format, ...) WEIR_PRINTF(2, 3);
int weir_reject(struct weir_error *error, const char *format, ...) WEIR_PRINTF(2, 3);

// ---- Records ----

struct weir_bytes {
	const void *data;
	size_t size;
};

struct weir_record {
	const uint8_t *key;
	const uint8_t *value;
	uint32_t key_size;
	uint32_t value_size;
};

// Records in one of two shapes: listed in `records`, or, when that is NULL, equal in size and back
// to back in `packed`, each one its key and then its value. Packed records travel without lengths.
struct weir_batch {
	const struct weir_record *records;
	const uint8_t *packed;
	uint32_t count;
	uint32_t key_size;    // packed only
	uint32_t record_size; // packed only: key and value, above 0
	uint32_t channel;     // on input: which of the task's input channels the batch came by
};

static inline struct weir_record weir_batch_at(const struct weir_batch *batch, uint32_t index) {
	if (batch->records != NULL)
		return batch->records[index];
	const uint8_t *key = batch->packed + (size_t)index * batch->record_size;
	struct weir_record record = {
		key, key + batch->key_size, batch->key_size, batch->record_size - batch->key_size};
	return record;
}

// The `count` records from `first` on.
static inline struct weir_batch
weir_batch_slice(const struct weir_batch *batch, uint32_t first, uint32_t count) {
	struct weir_batch slice = *batch;
	slice.count = count;
	if (batch->records != NULL)
		slice.records += first;
	else
		slice.packed += (size_t)first * batch->record_size;
	return slice;
}

// ---- Operators ----

enum weir_option_type {
	WEIR_TEXT,
	WEIR_PATH,     // text; resolved against the job file's folder unless it is "-"
	WEIR_CHOICE,   // text, and as an integer its index in `choices`
	WEIR_BOOLEAN,  // integer, 0 or 1
	WEIR_INTEGER,  // integer
	WEIR_SIZE,     // integer, in bytes
	WEIR_DURATION, // integer, in nanoseconds
	WEIR_NUMBER,   // number
	WEIR_MAPPING,  // pairs of text, with nested names joined by dots
};

struct weir_option {
	const char *name;
	enum weir_option_type type;
	const char *fallback;       // the default as a user would write it; NULL for none
	const char *const *choices; // ends with NULL
	double min, max;            // of an integer or number; max 0 means no upper bound
	bool required;
	bool tuning; // does not affect results, so it may change between a checkpoint and a restore
	const char *help;
	// May hold a password: weir never shows, compares or stores it, and nor should the
	// operator.
	bool secret;
	const void *reserved[2];
};

#define WEIR_GAUGES 4

enum weir_trait {
	WEIR_SOURCE = 1 << 0,    // takes no input
	WEIR_SINK = 1 << 1,      // has no output
	WEIR_KEYED = 1 << 2,     // needs all records of a key in one task
	WEIR_KEYS_ONLY = 1 << 3, // never looks at a value
	WEIR_PASSES = 1 << 4,    // emits exactly its input, whose description is passed on for it
	WEIR_COMMITS = 1 << 5,   // output appears only at a checkpoint or at the end of input
	WEIR_ENDLESS = 1 << 6,   // a source that never ends
	WEIR_SETS_KEYS = 1 << 7, // names a key, so its output is hashed by default
	WEIR_ONE_TASK = 1 << 8,  // cannot run in parallel
	WEIR_ORDERED = 1 << 9,   // its records form one sequence: all stages after it have one task
	WEIR_NO_REPLAY = 1 << 10,     // cannot be rolled back, so refuses checkpoints
	WEIR_NUMBERS = 1 << 11,       // needs each value to be a decimal number as text, or empty
	WEIR_POOLS_ENTRIES = 1 << 12, // a new parallelism gives every task all the saved entries
	// A promise that `process` looks up keyed state only under its records' own keys. weir then
	// need not track which records each entry belongs to.
	WEIR_RECORD_KEYS = 1 << 13,
	// Emits nothing until its input ends, so a job that feeds it an endless source is refused.
	WEIR_EMITS_AT_END = 1 << 16,
	// The program's own threads drive its tasks: see weir_endpoint_open.
	WEIR_PROGRAM = 1 << 20,
	// Its endpoints write and read records in the frames themselves, which saves a copy and
	// takes 1.5 MiB more of frames for each task.
	WEIR_IN_PLACE = 1 << 21,
};

// What `produce` reports.
enum weir_step {
	WEIR_STEP_FAILED = -1,
	WEIR_STEP_MORE, // call again as soon as the output has room
	WEIR_STEP_WAIT, // call again at the time given to weir_wake_at
	WEIR_STEP_DONE,
};

#define WEIR_TALLIES 4

// One life of a job, from its first start through every recovery.
struct weir_run {
	char id[17];       // hexadecimal; kept across recoveries and savepoints
	uint64_t epoch;    // from 1; higher after each recovery or restore
	uint64_t restored; // the checkpoint that the tasks start from; 0 for none
	// Every sink is known to have committed `restored`, as after a stop or a savepoint. If not,
	// as after a crash, each sink may or may not have.
	bool committed;
	// At the first start with --fresh: the id of the run that this one replaces. Else empty.
	char replaces[17];
};

// Lets the tasks before a WEIR_KEYED stage fold the records of a key into a partial result, which
// crosses the exchange in their place within 50 ms. Any record may still reach `process`, and the
// order of records is lost. weir sees to checkpoints.
struct weir_combiner {
	uint32_t size; // of a partial result, which starts as zero bytes that stand for no records
	// On a sender's worker: folds each record into its key's result, which is aligned to 8.
	// Returns how many leading records it has; one that it will not take goes to `process`.
	uint32_t (*add)(
		const struct weir_stage *stage, const struct weir_batch *batch, void **results);
	// As `process`, for records whose values are partial results, not aligned. `window` is the
	// time of day at which their window began, or 0; see weir_stage_combine.
	int (*merge)(struct weir_task *task, const struct weir_batch *partials, uint64_t window);
};

// Any callback may be NULL. Those that return int give 0, or -1 after filling in the error
// (weir_task_error for a task), which fails the job.
struct weir_operator {
	const char *name;
	const char *help;
	const struct weir_option *options; // ends with a NULL name
	unsigned traits;
	uint32_t state_size;                  // bytes of keyed state per key; 0 for none
	const struct weir_combiner *combiner; // NULL for none

	// Stage callbacks may block. `prepare` runs in every process that reads the job, upstream
	// stages first; it checks options and may add traits, but leaves the outside world alone.
	int (*prepare)(struct weir_stage *stage, struct weir_error *error);
	// Once the whole graph is known, on each node that runs tasks of the stage, and in `weir
	// check`. Looks at the outside world (inputs exist, columns match) and changes nothing.
	int (*inspect)(struct weir_stage *stage, struct weir_error *error);
	// On the first node when all input has been processed, before the last commit, with the
	// sums of the tasks' tallies.
	int (*conclude)(
		const struct weir_stage *stage, const uint64_t *tallies, struct weir_error *error);
	// On each node that runs tasks of the stage, after the whole job has committed. May repeat.
	int (*succeed)(
		const struct weir_stage *stage, const struct weir_run *run,
		struct weir_error *error);
	void (*release)(struct weir_stage *stage);

	// `open` and `close` run off the worker and may block. Every task of the job is opened
	// before any record flows. A recovery closes all tasks and opens new ones. `close` follows
	// every `open`, even a failed one.
	int (*open)(struct weir_task *task);
	void (*close)(struct weir_task *task);

	// These run on the worker and must not block.
	// Returns how many leading records it has dealt with; the rest come again. Take fewer only
	// when weir_emit refused some, state was not ready, the timer is due, or after
	// weir_work_until. The batch is valid during the call.
	int (*process)(struct weir_task *task, const struct weir_batch *batch);
	// Says what the records of input stage number `input` hold, before the first of them. It is
	// called again after a restore, and whenever an upstream task describes them differently.
	// The description is empty if undescribed records follow described ones.
	int (*describe)(struct weir_task *task, uint32_t input, struct weir_bytes description);
	// A source emits here. Any other operator is called once its input has ended, to emit what
	// it still holds. After a restore it is called again, so saved state must say what is left.
	enum weir_step (*produce)(struct weir_task *task);
	// The time given to weir_set_timer has come, and the output has room. It may emit. To go on
	// after a refusal, or with a long job, set the timer to 0: input waits while a timer is
	// due, though checkpoints may be taken. Timers end when `produce` is done.
	int (*timer)(struct weir_task *task);
	// Calls weir_save for whatever keyed state and tallies do not cover.
	int (*snapshot)(struct weir_task *task, uint64_t checkpoint);
	// This checkpoint, and so all before it, will never be rolled back. Some may be skipped.
	int (*commit)(struct weir_task *task, uint64_t checkpoint);

	// In place of the six above, for a source or a sink: runs on a thread of its own once all
	// tasks are open, and may block. A source's stream ends when it returns 0; a sink receives
	// until WEIR_CLOSED.
	int (*run)(struct weir_task *task, struct weir_endpoint *endpoint);

	// The names of levels that each task reports, such as how far a source is behind.
	const char *gauges[WEIR_GAUGES];
	const char *unavailable; // why this build refuses a job that names the operator

	// Two more stage callbacks, on each node that runs tasks of the stage. Neither changes
	// anything. `admit` may refuse a start before that takes the checkpoints over, so a running
	// job of the same name is left alone. If `resumes`, that job may have committed past
	// `run->restored`.
	int (*admit)(
		const struct weir_stage *stage, const struct weir_run *run, bool resumes,
		struct weir_error *error);
	// `measure` says how much of a finished run's output is in its place, in any unit, and 0 if
	// there is no trace of the run. A later start is refused if it finds less than at the end.
	int (*measure)(
		const struct weir_stage *stage, const struct weir_run *run, uint64_t *amount,
		struct weir_error *error);
	const void *reserved[6];
};

// ---- Stages ----

enum weir_exchange { WEIR_HASH, WEIR_REBALANCE, WEIR_BROADCAST, WEIR_FORWARD };

struct weir_input {
	const struct weir_stage *stage;
	enum weir_exchange exchange;
};

// Fixed from `inspect` on. In `prepare`, only the name, the operator, the inputs' stages and the
// job-wide fields are known.
struct weir_stage_info {
	const char *name;
	const struct weir_operator *op;
	uint32_t index; // upstream stages have lower ones
	uint32_t parallelism;
	uint32_t input_count;
	const struct weir_input *inputs;
	bool values_used;   // false if no later stage looks at values, which may then be left empty
	bool values_summed; // a later stage with WEIR_NUMBERS gets this stage's values
	bool checkpoints;
	uint32_t record_max; // records.max-size: key and value together
};

const struct weir_stage_info *weir_stage_info(const struct weir_stage *stage);
// The node that runs a task, as an index into the job's nodes.
uint32_t weir_stage_node(const struct weir_stage *stage, uint32_t task);
// Whether this process stands for that node. In `weir check` it stands for all of them.
bool weir_stage_is_here(const struct weir_stage *stage, uint32_t task);
void weir_stage_add_traits(struct weir_stage *stage, unsigned traits); // in `prepare`

enum weir_combining {
	WEIR_COMBINE_AUTO, // while keys repeat enough for it to pay; the default
	WEIR_COMBINE_ALWAYS,
	WEIR_COMBINE_NEVER,
};

// In `prepare`, for an operator with a combiner. Unless `window` is 0, no partial result spans a
// multiple of that many nanoseconds of weir_wall_time.
void weir_stage_combine(struct weir_stage *stage, enum weir_combining when, uint64_t window);

// In `prepare`: the stage runs no more tasks than this, whatever its parallelism asks for.
void weir_stage_limit_tasks(struct weir_stage *stage, uint32_t most);
void weir_stage_set_data(struct weir_stage *stage, void *data);
void *weir_stage_data(const struct weir_stage *stage);

// In `inspect`: records a fact about an input, such as a file's size under its name. A restore is
// refused by name if facts were added, changed or lost. Shared facts must also be equal on every
// node that runs the stage. Both strings are copied.
int weir_stage_fact(
	struct weir_stage *stage, bool shared, const char *name, const char *value,
	struct weir_error *error);

// `name` is one of the operator's options. Absent ones without a default read as NULL and 0.
bool weir_option_given(const struct weir_stage *stage, const char *name);
const char *weir_option_text(const struct weir_stage *stage, const char *name);
int64_t weir_option_integer(const struct weir_stage *stage, const char *name);
double weir_option_number(const struct weir_stage *stage, const char *name);

struct weir_pair {
	const char *name;
	const char *value;
};

// Of a WEIR_MAPPING, in the order written. Ends with a NULL name, and is never NULL itself.
const struct weir_pair *weir_option_pairs(const struct weir_stage *stage, const char *name);
// weir_reject, led by the file and line of the option, or of the stage if `name` is NULL or absent.
int weir_reject_option(
	const struct weir_stage *stage, const char *name, struct weir_error *error,
	const char *format, ...) WEIR_PRINTF(4, 5);

// ---- Tasks: for use inside the task's own callbacks ----

struct weir_task_info {
	const struct weir_stage *stage;
	const struct weir_run *run;
	uint32_t index;
	// Input channels are numbered in the order of the stage's inputs: one for a forward
	// exchange, else one for each upstream task.
	uint32_t channel_count;
};

const struct weir_task_info *weir_task_info(const struct weir_task *task);
struct weir_error *weir_task_error(struct weir_task *task);
void weir_task_set_data(struct weir_task *task, void *data);
void *weir_task_data(const struct weir_task *task);

// Sets the task's value of the operator's gauge number `index`. From any one thread.
void weir_set_gauge(struct weir_task *task, uint32_t index, uint64_t value);

// WEIR_TALLIES counters that are checkpointed, and summed over the stage for `conclude`. Not for a
// `run` thread.
uint64_t *weir_tallies(struct weir_task *task);

// Saved state is a set of entries. On a restore, also with another parallelism, an entry goes to
// task `id % parallelism`. Ids are unique in the stage: a split's number, or the task's index.
struct weir_entry {
	uint32_t id;
	struct weir_bytes bytes;
};

// In `snapshot`, or while handling WEIR_BARRIER. Copies the bytes. In `open`, a source with `run`
// may save splits' first positions, which every checkpoint then holds until they are marked.
int weir_save(struct weir_task *task, uint32_t id, struct weir_bytes bytes);
// The entries this task starts from, valid until `close`. Returns how many there are.
size_t weir_restored(const struct weir_task *task, const struct weir_entry **entries);

// ---- On the worker: in `process`, `describe`, `produce`, `timer` and `commit` ----

// Copies records to every output and returns how many leading ones it took. It never waits: after
// a short count, return from the callback. Returns -1 for a record above the size limit.
int weir_emit(struct weir_task *task, const struct weir_batch *batch);

// Emits up to `count` records without a copy. `keys` holds their keys back to back. For each one
// taken, `values` gets the place of its value, to be filled before the next call to weir or the
// callback's return. Returns how many were taken (a short count is not a refusal; 0 is), or -1.
int weir_reserve(
	struct weir_task *task, const void *keys, uint32_t key_size, uint32_t value_size,
	uint32_t count, uint8_t **values);

// Tells the next stages what the records from here on hold. The bytes are copied.
int weir_describe(struct weir_task *task, struct weir_bytes description);
// The same, for records whose key and value are text: write-file and write-postgres then give them
// as two columns with these names, and not in hexadecimal. A NULL `key` leaves that column out.
int weir_describe_columns(struct weir_task *task, const char *key, const char *value);
// Sends partial results and partly filled frames now rather than at the flush timeout.
void weir_flush(struct weir_task *task);

// Monotonic nanoseconds at the start of this turn.
uint64_t weir_now(const struct weir_task *task);
// Nanoseconds since 1970 in UTC, read from the host's clock, which may jump either way.
uint64_t weir_wall_time(const struct weir_task *task);
// Asks for one call of `timer` at a time of weir_now's, in place of any earlier request; UINT64_MAX
// for none. A timer is not checkpointed: set it again in `open`, where 0 means "first of all".
void weir_set_timer(struct weir_task *task, uint64_t time);
// With WEIR_STEP_WAIT. The time until then counts as idle.
void weir_wake_at(struct weir_task *task, uint64_t time);
// The task gets no input before `time`, and counts as busy, while the worker serves others.
void weir_work_until(struct weir_task *task, uint64_t time);

// Keyed state: `state_size` bytes for each key, aligned to 8, zero when the key is new, and
// checkpointed without the operator's help. Pointers are writable until the callback returns.
#define WEIR_STATE_BATCH 256

// Finds the values for the keys of the first WEIR_STATE_BATCH records at most. Returns how many
// leading ones are ready, or -1. With 0, return: state is on its way from disk, and the task is
// called again when it has come.
//
// The batch may hold other keys than those that `process` was given, such as a record's key with a
// suffix. Such an entry belongs to the key of the record being processed, and follows it to a new
// parallelism. To know which record that is, a job with checkpoints then gives `process` the
// records of one key at a time, and the first such call may return 0.
int weir_state_lookup(struct weir_task *task, const struct weir_batch *batch, void **values);
// The same, under the keys of `keys`, for the records at the same places in `records`. This says
// which record each entry belongs to, so `process` keeps getting whole batches.
int weir_state_lookup_for(
	struct weir_task *task, const struct weir_batch *records, const struct weir_batch *keys,
	void **values);

struct weir_state_item {
	struct weir_bytes key;
	void *value;
};

enum weir_walk {
	WEIR_WALK_FAILED = -1,
	WEIR_WALK_END,
	WEIR_WALK_ITEM,
	WEIR_WALK_NOT_READY, // return, and ask for another call: WEIR_STEP_MORE, or a timer at 0
};

// Walks all keys: start with *cursor 0. To come back to an item that this callback or the previous
// one was given, keep a copy of the cursor. Cursors do not survive a restore, so mark the values
// that have been dealt with. A walk may miss keys that are added during it.
enum weir_walk
weir_state_next(struct weir_task *task, uint64_t *cursor, struct weir_state_item *item);

// Forgets all the task's keys, at once. Their memory is used again, later checkpoints do not hold
// them, and earlier pointers and cursors are void. Returns 0 or -1.
int weir_state_clear(struct weir_task *task);

// ---- Endpoints ----
//
// An endpoint serves one task for one attempt at the job, and one thread at a time. A call that
// returns -1 has done nothing, and has filled in weir_task_error(weir_endpoint_task(endpoint)).

// The job is over or is rolling back: clean up, and return 0 from `run` or close the endpoint.
#define WEIR_CLOSED (-2)
// The call would have had to wait, and has done nothing.
#define WEIR_AGAIN (-3)

// For the calls under "Tasks", and weir_now. It is the task that `run` is given.
struct weir_task *weir_endpoint_task(struct weir_endpoint *endpoint);
// An endpoint blocks at first. If not, calls that send, mark or receive may return WEIR_AGAIN.
void weir_set_blocking(struct weir_endpoint *endpoint, bool blocking);
// For poll or epoll, on an endpoint that does not block. After WEIR_AGAIN it becomes readable when
// the call is worth repeating. Never read or close it; it is valid until the endpoint is closed.
int weir_endpoint_fd(const struct weir_endpoint *endpoint);

// Copies all the records, waiting under backpressure. Returns 0, WEIR_CLOSED or -1.
int weir_send(struct weir_endpoint *endpoint, const struct weir_batch *batch);
// The same for one record.
int weir_send_record(
	struct weir_endpoint *endpoint, const void *key, uint32_t key_size, const void *value,
	uint32_t value_size);
// As weir_describe. Returns 0, WEIR_CLOSED or -1.
int weir_send_description(struct weir_endpoint *endpoint, struct weir_bytes description);
// As weir_describe_columns. Returns 0, WEIR_CLOSED or -1.
int weir_send_columns(struct weir_endpoint *endpoint, const char *key, const char *value);
// Says that the records sent since the last mark came from `split`, which would go on at
// `position`. The latest position becomes the split's entry in weir_restored. Records are handed to
// the worker at marks, so mark about every 64 KiB, before waiting for input, and before returning.
// With checkpoints, sending fails once 64 MiB more than records.max-size wait for a mark.
// Returns 0, WEIR_CLOSED or -1.
int weir_mark(struct weir_endpoint *endpoint, uint32_t split, struct weir_bytes position);

// Ends a source's stream, and never waits. Returning from `run` does the same. The endpoint goes on
// to report commits. Returns 0, WEIR_CLOSED or -1.
int weir_finish(struct weir_endpoint *endpoint);

enum weir_refusal {
	WEIR_NOT_REFUSED,
	WEIR_AWAITS_START,    // other tasks are still being opened
	WEIR_AWAITS_CONSUMER, // a later stage is behind, and has given no credit
	WEIR_AWAITS_NETWORK,  // there is credit, but the link is full
	WEIR_AWAITS_WORKER,   // this task's worker is behind
};

// Why the latest send or mark returned WEIR_AGAIN.
enum weir_refusal weir_send_refusal(const struct weir_endpoint *endpoint);

// The newest checkpoint that has been committed since the last call, with the position of each of
// the task's splits in it: input before those will never be asked for again. They are valid until
// the next call. Never waits; from the first call on, a commit also ends weir_wait and makes the
// descriptor readable. Returns 0, WEIR_AGAIN if there is none, WEIR_CLOSED if none will come, or
// -1.
int weir_committed(
	struct weir_endpoint *endpoint, uint64_t *checkpoint, const struct weir_entry **positions,
	size_t *count);

enum weir_event_kind {
	WEIR_RECORDS,
	WEIR_DESCRIPTION,
	// Make everything so far durable, and weir_save what a restore needs to commit it. A last
	// barrier follows the end of input even when checkpoints are off.
	WEIR_BARRIER,
	WEIR_COMMIT, // as the `commit` callback
	WEIR_LULL,   // nothing more is waiting: the next call may block
};

struct weir_event {
	enum weir_event_kind kind;
	struct weir_batch batch;
	struct weir_bytes description;
	uint32_t input; // of the description
	uint64_t checkpoint;
	const void *reserved[4];
};

// Waits for a sink's next event, which is valid until the next call. Calling again says that the
// previous event has been dealt with in full. Returns 0, WEIR_CLOSED or -1.
int weir_receive(struct weir_endpoint *endpoint, struct weir_event *event);
// The same, a record at a time: returns 1 with a record, or 0 with an event of another kind.
int weir_receive_record(
	struct weir_endpoint *endpoint, struct weir_record *record, struct weir_event *event);

// For a sink that has no room for more until a commit. Asks for a checkpoint now, and holds records
// back until the next WEIR_COMMIT, except those already on their way or ahead of a barrier. Does
// nothing in a job without checkpoints.
void weir_await_commit(struct weir_endpoint *endpoint);

// Waits until `fd` (-1 for none) is ready for the poll() `events`, or for `timeout` nanoseconds
// (-1 for ever). A `run` thread must not block in any other way for long. Returns 0 or WEIR_CLOSED.
int weir_wait(struct weir_endpoint *endpoint, int fd, short events, int64_t timeout);

// ---- Programs ----

// The version of the library that is running, such as "1.2.0".
const char *weir_version(void);

// The whole `weir` command line, with these operators besides the built-in ones. The list ends with
// NULL, or is NULL. Unlike the rest of the library it prints, takes signals and may fork or exit,
// so call it from `main` before starting any thread. Returns the exit status.
int weir_main(int argc, char *const *argv, const struct weir_operator *const *operators);

enum weir_log_level { WEIR_LOG_DETAIL, WEIR_LOG_NOTE, WEIR_LOG_WARNING };

// Called from any thread, and must not block. The line has no newline, and may hold users' text.
typedef void weir_log(void *context, enum weir_log_level level, const char *line);

// For the whole process, while no job runs. Without a log, lines are dropped.
void weir_set_log(weir_log *log, void *context);

// Read during weir_job_start only, except that the operators must outlive the job.
struct weir_job_config {
	const char *path;             // of the job file
	const char *text;             // if not NULL, read in its place
	const char *const *overrides; // "key=value", as for -D; ends with NULL
	const char *node; // which node this is; by default the launcher's rank or the host's name
	const struct weir_operator *const *operators; // besides the built-in ones; ends with NULL
	const char *from;                             // a savepoint to start from
	bool fresh;                                   // start over instead of resuming
	const void *reserved[8];
};

// Checks the job and starts one of its nodes on threads of its own. It starts DPDK's EAL unless the
// process has. Nothing prints or exits, and the caller's signals and CPUs stay as they were.
// The calls that follow may come from any thread.
struct weir_job *weir_job_start(const struct weir_job_config *config, struct weir_error *error);
// Asks the job to stop after a last checkpoint, or, the second time, at once. Safe in a signal
// handler.
void weir_job_stop(struct weir_job *job);
// Waits for the job to end, for `timeout` nanoseconds (-1 for ever). Returns 0 if it finished or
// stopped at a checkpoint, -1 with the cause, or WEIR_AGAIN.
int weir_job_wait(struct weir_job *job, int64_t timeout, struct weir_error *error);
// Readable while an endpoint waits to be opened, and once the job has ended. Never read or close
// it.
int weir_job_fd(const struct weir_job *job);
// The JSON of `weir run --summary`, on the first node once the job has ended; else NULL.
const char *weir_job_summary(const struct weir_job *job);
// NULL if there is no such stage.
const struct weir_stage *weir_job_stage(const struct weir_job *job, const char *name);
// Ends the job at once if it still runs, and releases all that came from it, its endpoints and its
// device included. No other thread may be using any of that.
void weir_job_free(struct weir_job *job);

// Waits for the endpoint of a task on this node, for `timeout` nanoseconds (-1 for ever). The
// stage's op is from-program, to-program or another with WEIR_PROGRAM. When an endpoint returns
// WEIR_CLOSED, close it and call this again: after a rollback it gives a new one, whose
// weir_restored says where to go on. Returns 0, WEIR_AGAIN, WEIR_CLOSED once the job has ended, or
// -1.
int weir_endpoint_open(
	struct weir_job *job, const char *stage, uint32_t task, int64_t timeout,
	struct weir_endpoint **endpoint, struct weir_error *error);
// Later calls on it return WEIR_CLOSED. Closing before weir_finish or WEIR_CLOSED fails the job,
// with the task's error as the cause if that is set. Does nothing for NULL, or in `run`.
void weir_endpoint_close(struct weir_endpoint *endpoint);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
