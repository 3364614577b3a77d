#include "control/bench/job.h"

#include "dataplane/base/error.h"

#include <stdlib.h>
#include <string.h>

#define OWN_OVERRIDES 2

static const char *local_nodes(const char *device, struct weir_error *error) {
	if (device == NULL || strcmp(device, "memif") == 0)
		return "{name: bench, nodes: [{name: a, device: memif}, {name: b, device: memif}]}";
	if (strcmp(device, "kernel") == 0)
		return "{name: bench, nodes: [{name: a, device: kernel, address: '127.0.0.1:7470'},"
		       " {name: b, device: kernel, address: '127.0.0.1:7471'}]}";
	weir_reject(
		error, "--device is memif or kernel; for %s, give a job file that has the nodes",
		device);
	return NULL;
}

static struct job *load_with_stages(
	const struct arguments *arguments, struct job_source source, bench_stages *stages,
	struct weir_error *error) {
	source.stages = "[]";
	struct job *job = job_load(&source, error);
	if (job == NULL)
		return NULL;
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
	const char *device = flag_text(arguments, "device");
	if (source.path != NULL && device != NULL) {
		weir_reject(
			error, "with a job file, set a device there or with -D nodes.NAME.device");
		return NULL;
	}
	if (source.path == NULL && (source.text = local_nodes(device, error)) == NULL)
		return NULL;
	const char **overrides = calloc(source.override_count + OWN_OVERRIDES, sizeof(*overrides));
	if (overrides == NULL) {
		error_no_memory(error);
		return NULL;
	}
	char mtu[64];
	size_t count = 0;
	snprintf(mtu, sizeof(mtu), "network.mtu=%d", (int)flag_integer(arguments, "mtu"));
	overrides[count++] = "worker.idle=spin";
	if (flag_given(arguments, "mtu"))
		overrides[count++] = mtu;
	for (size_t i = 0; i < source.override_count; i++)
		overrides[count++] = source.overrides[i];
	source.overrides = overrides;
	source.override_count = count;
	struct job *job = load_with_stages(arguments, source, stages, error);
	free(overrides);
	return job;
}
