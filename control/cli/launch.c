#include "control/cli/launch.h"

#include "control/cli/console.h"
#include "control/job/address.h"
#include "control/job/value.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// mpirun comes first, since inside a Slurm allocation its processes have Slurm's variables too.
static const struct launcher {
	const char *rank;
	const char *sizes[2];
} launchers[] = {
	{"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}},
	{"PMI_RANK", {"PMI_SIZE"}},
	{"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}},
	{"PMIX_RANK"},
};

static int
by_name(const struct job *job, const char *name, uint32_t *node, struct weir_error *error) {
	struct nearest nearest = {.typed = name};
	for (*node = 0; *node < job->node_count; ++*node) {
		if (strcmp(job->nodes[*node].name, name) == 0)
			return 0;
		nearest_offer(&nearest, job->nodes[*node].name);
	}
	return reject_unknown(error, "node", &nearest);
}

static const struct launcher *find_launcher(void) {
	// A batch script has SLURM_PROCID too, but is not one of srun's tasks.
	bool batch = getenv("SLURM_JOB_ID") != NULL && getenv("SLURM_STEP_ID") == NULL &&
		getenv("SLURM_STEPID") == NULL;
	for (size_t i = 0; i < COUNT_OF(launchers); i++)
		if (getenv(launchers[i].rank) != NULL &&
		    !(batch && strncmp(launchers[i].rank, "SLURM", 5) == 0))
			return &launchers[i];
	return NULL;
}

bool launch_has_rank(void) {
	return find_launcher() != NULL;
}

static int64_t read_variable(const char *name, struct weir_error *error) {
	const char *text = getenv(name);
	struct option_value value = {0};
	if (value_parse(
		    &(struct weir_option){name, WEIR_INTEGER}, text != NULL ? text : "", &value,
		    error) < 0)
		return -1;
	return value.integer;
}

static int
by_rank(const struct job *job, const struct launcher *launcher, uint32_t *node,
        struct weir_error *error) {
	for (size_t i = 0; i < COUNT_OF(launcher->sizes) && launcher->sizes[i] != NULL; i++) {
		if (getenv(launcher->sizes[i]) == NULL)
			continue;
		int64_t size = read_variable(launcher->sizes[i], error);
		if (size < 0)
			return -1;
		if (size == job->node_count)
			break;
		return weir_reject(
			error,
			"the launcher must start one process for each node: %s is %ld, but the job "
			"has %u",
			launcher->sizes[i], size, job->node_count);
	}
	int64_t rank = read_variable(launcher->rank, error);
	if (rank >= job->node_count)
		return weir_reject(
			error, "%s is %ld, but the job's nodes are 0 to %u", launcher->rank, rank,
			job->node_count - 1);
	*node = rank;
	return rank < 0 ? -1 : 0;
}

// Whether `name` is `full` without its domain.
static bool is_short_for(const char *name, const char *full) {
	return strlen(name) == strcspn(full, ".") && strncasecmp(name, full, strlen(name)) == 0;
}

static uint32_t by_host(const struct job *job, const char *host) {
	uint32_t found = EVERY_NODE;
	uint32_t matches = 0;
	for (uint32_t node = 0; node < job->node_count; node++) {
		const char *name = job->nodes[node].name;
		if (strcasecmp(name, host) == 0)
			return node;
		if (is_short_for(name, host) || is_short_for(host, name)) {
			found = node;
			matches++;
		}
	}
	// The pods of a StatefulSet that is named after the job are JOB-0, JOB-1 and so on.
	for (uint32_t node = 0; matches == 0 && node < job->node_count; node++) {
		char pod[JOB_NAME_MAX + 16];
		snprintf(pod, sizeof(pod), "%s-%u", job->name, node);
		if (is_short_for(pod, host))
			return node;
	}
	return matches == 1 ? found : EVERY_NODE;
}

int launch_choose(
	const struct job *job, const char *name, uint32_t *node, struct weir_error *error) {
	if (name != NULL)
		return by_name(job, name, node, error);
	const struct launcher *launcher = find_launcher();
	if (launcher != NULL)
		return by_rank(job, launcher, node, error);
	char host[HOST_NAME_MAX + 1] = "";
	gethostname(host, HOST_NAME_MAX);
	*node = by_host(job, host);
	return 0;
}

static bool is_local(const struct node *node, const struct ifaddrs *interfaces) {
	if (node->device_kind == DEVICE_NONE || node->device_kind == DEVICE_MEMIF ||
	    ip_is_loopback(node->ip))
		return true;
	for (; interfaces != NULL; interfaces = interfaces->ifa_next) {
		const struct sockaddr_in *address =
			(const struct sockaddr_in *)interfaces->ifa_addr;
		if (address != NULL && address->sin_family == AF_INET &&
		    ntohl(address->sin_addr.s_addr) == node->ip)
			return true;
	}
	return false;
}

static int require_all_local(const struct job *job, struct weir_error *error) {
	struct ifaddrs *interfaces = NULL;
	if (getifaddrs(&interfaces) != 0)
		interfaces = NULL;
	const struct node *node = job->nodes;
	while (node < job->nodes + job->node_count && is_local(node, interfaces))
		node++;
	freeifaddrs(interfaces);
	if (node == job->nodes + job->node_count)
		return 0;
	return weir_reject(
		error,
		"cannot tell which node this is: none has this host's name, and node %s (%s) is "
		"not on this machine; pass --node NAME, or start one process for each node with "
		"mpirun or srun",
		node->name, ip_text(node->ip).text);
}

int launch(
	struct job *job, const char *name, node_main *function, void *context,
	struct weir_error *error) {
	uint32_t node = EVERY_NODE;
	if (launch_choose(job, name, &node, error) < 0 ||
	    (node == EVERY_NODE && require_all_local(job, error) < 0))
		return -1;
	if (job->node_count == 1)
		return function(job, 0, context);
	if (node == EVERY_NODE)
		return launch_children(job, function, context, error);
	console_set_node(job->nodes[node].name);
	return function(job, node, context);
}
