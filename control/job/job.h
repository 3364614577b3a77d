// A job file, read and checked: nodes, stages with their tasks placed, and settings.
#pragma once

#include "control/job/settings.h"
#include "dataplane/graph/stage.h"

#include <jansson.h>

#define STAGES_MAX 256
#define PARALLELISM_MAX 32768 // the number of key groups
#define CHANNELS_MAX (1 << 20)
#define JOB_NAME_MAX 48
#define NODE_NAME_MAX 63
#define STAGE_NAME_MAX 255

extern const char *const exchange_names[]; // by enum weir_exchange; ends with NULL

// How sources list and parse their input. The values are stored in checkpoints.
enum input_rules {
	INPUT_RULES_UNSET, // as INPUT_RULES_CURRENT, in a job that has not looked for a checkpoint
	INPUT_RULES_FIRST, // those of version 0.1.0, for the runs that it began
	INPUT_RULES_CURRENT,
};

struct job {
	const char *name;
	bool is_named;      // otherwise `name` comes from the name of its file
	const char *path;   // of the job file, absolute
	struct node *nodes; // at least one: "local" with DEVICE_NONE if the file has none
	uint32_t node_count;
	uint32_t worker_count;     // on all nodes
	struct weir_stage *stages; // each after its inputs
	uint32_t stage_count;
	struct settings settings;
	enum input_rules input_rules;
	origin interval_origin; // of checkpoint.interval
	// Set if some results would never appear, to the reason. job_inspect reports this, and
	// job_load does not, because `weir checkpoints` loads the file without the -D options that
	// the job runs with.
	struct weir_error never_emits;
	// Set by `weir bench --to` and `weir bench server`: a secret of this one measurement. Its
	// two ends need not agree on their addresses, as there may be a NAT between them.
	uint64_t bench_token;
	struct job_memory *memory; // owns everything above
};

#define EACH_STAGE(stage, job) \
	for (const struct weir_stage *(stage) = (job)->stages; \
	     (stage) < (job)->stages + (job)->stage_count; (stage)++)

struct job_source {
	const char *path;
	const char *text;             // if not NULL, read in place of the file at `path`
	const char *const *overrides; // "key=value", as given to -D
	size_t override_count;
	const struct weir_operator *const *operators; // ends with NULL
	const char *flink_conf; // may be NULL; above the job's settings, below the overrides
	// If not NULL, a list that replaces the file's stages, and may be empty. The file's
	// checkpoint settings are then dropped too.
	const char *stages;
	// For a job that will not be run: nodes with host names get no address, and nothing that
	// depends on one is checked.
	bool skips_lookups;
	bool stages_optional; // for commands that look only at the nodes
};

// Reads and checks the job and runs each stage's `prepare`. Touches no input and no device.
struct job *job_load(const struct job_source *source, struct weir_error *error);
// Fills in only `name` and `path`, and so needs none of the job's operators.
struct job *job_load_name(const struct job_source *source, struct weir_error *error);
// Rejects a job that can be checked but not run: checkpoint.interval without checkpoint.dir.
int job_require_runnable(const struct job *job, struct weir_error *error);
// Runs `inspect` for the stages with tasks on `node`, which may be EVERY_NODE. Call it once.
int job_inspect(struct job *job, uint32_t node, struct weir_error *error);
// Whether a thread that was left behind may still use the job, which job_free then leaves alone.
bool job_is_abandoned(const struct job *job);
void job_free(struct job *job);
// NULL if there is none of that name.
const struct weir_stage *job_stage(const struct job *job, const char *name);

// What nodes must agree on to work together, as {"name", "nodes", "stages", "settings"}. It leaves
// out what may differ by host (devices, CPUs, placement, the job file's folder). "stages" is an
// object by stage name of {"op", "parallelism", "nodes", "from", "options", "tuning"}: "from" maps
// each input's name to its exchange, and the last two hold the options' effective values. Secret
// options are left out.
json_t *job_describe(const struct job *job);
// The effective settings by dotted name, with durations in seconds and sizes in bytes. Those that
// are off, or left to the plan, are null.
json_t *job_describe_settings(const struct job *job);

// For a report: the node's device, or "shared-memory" if the nodes are sure to be on one host and
// bypass it.
const char *job_path_name(const struct job *job, const struct node *node);
// Shared memory is never encrypted, even with a key.
bool job_path_is_encrypted(const struct job *job);
