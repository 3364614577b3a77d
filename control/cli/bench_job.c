#include "control/cli/bench_job.h"

#include "control/base/text.h"
#include "control/cli/launch.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK_PORT 7470

// Goes into the job's name and its loopback address, so that runs do not meet. Nodes that are
// started one by one have only 0 in common.
static uint32_t run_number(const struct arguments *arguments) {
	return flag_given(arguments, "node") || launcher_gave_rank() ? 0 : getpid();
}

static json_t *local_node(const char *device, uint32_t run, uint32_t index, uint32_t workers) {
	json_t *node = json_pack(
		"{so ss si}", "name",
		index < 26 ? json_sprintf("%c", 'a' + index) : json_sprintf("n%u", index), "device",
		device, "workers", workers);
	if (strcmp(device, "kernel") == 0)
		json_object_set_new(
			node, "address",
			json_sprintf(
				"127.%u.%u.%u/8:%u", 128 + (run >> 16), run >> 8 & 0xFF, run & 0xFF,
				LOOPBACK_PORT + index * workers));
	return node;
}

// The text of a job file, for the caller to free.
static char *local_job(const struct arguments *arguments, struct weir_error *error) {
	const uint32_t count = max_u64(flag_integer(arguments, "nodes"), 2);
	const uint32_t workers = max_u64(flag_integer(arguments, "workers"), 1);
	const uint32_t run = run_number(arguments);
	const char *device = flag_text(arguments, "device");
	if (device == NULL)
		device = count > 2 ? "kernel" : "memif";
	json_t *nodes = json_array();
	json_t *job = json_pack("{so so}", "name", json_sprintf("bench-%u", run), "nodes", nodes);
	if (strcmp(device, "memif") == 0 || strcmp(device, "kernel") == 0) {
		for (uint32_t i = 0; i < count; i++)
			json_array_append_new(nodes, local_node(device, run, i, workers));
	} else if (strcmp(device, "net_null") == 0) {
		json_array_append_new(nodes, local_node(device, run, 0, workers));
		json_object_set_new(json_array_get(nodes, 0), "address", json_string("198.18.0.1"));
		json_object_set_new(
			job, "settings", json_pack("{sb}", "security.trusted-network", true));
	} else {
		json_decref(job);
		weir_reject(
			error,
			"--device is memif, kernel or net_null; for %.256s, give a job file that "
			"has the nodes",
			device);
		return NULL;
	}
	char *text = json_dumps(job, 0);
	json_decref(job);
	if (text == NULL)
		error_no_memory(error);
	return text;
}

static struct job *load_with_stages(
	const struct arguments *arguments, struct job_source source, bench_stages *stages,
	struct weir_error *error) {
	source.stages = "[]";
	struct job *job = job_load(&source, error);
	if (job == NULL || stages == NULL)
		return job;
	json_t *names = json_array();
	for (uint32_t node = 0; node < job->node_count; node++)
		json_array_append_new(names, json_string(job->nodes[node].name));
	job_free(job);
	json_t *list = stages(arguments, names);
	char *text = json_dumps(list, 0);
	json_decref(list);
	json_decref(names);
	if (text == NULL) {
		error_no_memory(error);
		return NULL;
	}
	source.stages = text;
	job = job_load(&source, error);
	free(text);
	return job;
}

struct job *
bench_job(const struct arguments *arguments, bench_stages *stages, struct weir_error *error) {
	struct job_source source = arguments->job;
	if (source.path != NULL &&
	    (flag_given(arguments, "device") || flag_given(arguments, "nodes") ||
	     flag_given(arguments, "workers"))) {
		weir_reject(
			error,
			"a job file sets the nodes, their devices and their workers: change them "
			"there, or with -D nodes.NAME.KEY");
		return NULL;
	}
	// The user's overrides come last, and so win.
	const struct text_line mtu =
		line_format("network.mtu=%d", (int)flag_integer(arguments, "mtu"));
	const char *const own[] = {"worker.idle=spin", "web.address=off", mtu.text};
	const size_t own_count = COUNT_OF(own) - !flag_given(arguments, "mtu");
	const char *overrides[COUNT_OF(own) + source.override_count];
	memcpy(overrides, own, sizeof(own));
	memcpy(overrides + own_count, source.overrides, source.override_count * sizeof(*overrides));
	source.overrides = overrides;
	source.override_count += own_count;
	char *text = NULL;
	if (source.path == NULL && (source.text = text = local_job(arguments, error)) == NULL)
		return NULL;
	struct job *job = load_with_stages(arguments, source, stages, error);
	free(text);
	return job;
}
