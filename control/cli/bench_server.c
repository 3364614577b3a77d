// The far end of the modes that are given --to.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/cli/bench_remote.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/job/value.h"
#include "control/plan/plan.h"
#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/format/text.h"
#include "drivers/host/nic.h"
#include "drivers/os/clock.h"

#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

#define MEMIF_ADDRESS "198.18.0.2"
// How long a client has to start its node, once it has been answered.
#define CONNECT_TIMEOUT (10 * SECOND)
#define CONNECT_TIMEOUT_PCI (60 * SECOND)
// A client that dies keeps the server busy for its network.failure-timeout.
#define FAILURE_TIMEOUT_MAX (60 * SECOND)
#define SETTINGS_MAX 100

static const struct bench_mode *const modes[] = {
	&exchange_mode, &latency_mode, &raw_mode, &rfc2544_mode, &streams_mode};

// It holds no pointer to memory of a child, as the children hand it back.
struct bench_server {
	const struct arguments *arguments;
	const struct access *access;
	const struct job *idle_job; // has the server's device and key
	const char *device;
	struct address address; // its IP may be unspecified, and its port is 0 until one is chosen
	bool has_listened;
	// The request that has been accepted, and where it came from.
	char request[BENCH_MESSAGE_MAX + 1];
	struct address client;
};

// A request, as the command line and the job of the second node.
struct measurement {
	json_t *request;
	const struct bench_mode *mode;
	struct arguments arguments;
	const char *overrides[2 * SETTINGS_MAX];
	struct job *job;
};

static void measurement_free(struct measurement *measurement) {
	job_free(measurement->job);
	json_decref(measurement->request);
}

static int read_flags(struct measurement *measurement, struct weir_error *error) {
	const struct bench_mode *mode = measurement->mode;
	const json_t *flags = json_object_get(measurement->request, "flags");
	measurement->arguments.command = mode->command;
	if (arguments_parse(
		    &measurement->arguments, (char *[]){NULL}, measurement->overrides, error) < 0)
		return -1;
	size_t known = 0;
	for (const char *const *name = mode->server_flags; *name != NULL; name++) {
		if (json_object_get(flags, *name) == NULL)
			continue;
		const int index =
			option_find(mode->command->flags, &(struct nearest){.typed = *name});
		struct option_value *value = &measurement->arguments.flags[index];
		value->origin = *name;
		if (value_parse(&mode->command->flags[index], text_at(flags, *name), value, error) <
		    0)
			return -1;
		known++;
	}
	return known == json_object_size(flags)
		? 0
		: weir_reject(error, "the request has a flag that a client cannot set");
}

// The server's own settings come last, and so win.
static int read_settings(
	const struct bench_server *server, struct measurement *measurement,
	struct weir_error *error) {
	const json_t *settings = json_object_get(measurement->request, "settings");
	const struct job_source *own = &server->arguments->job;
	struct job_source *source = &measurement->arguments.job;
	if (json_array_size(settings) > SETTINGS_MAX)
		return weir_reject(error, "a client may give %d settings at most", SETTINGS_MAX);
	JSON_EACH (setting, settings) {
		const char *text = json_is_string(setting) ? json_string_value(setting) : "";
		if (!bench_client_may_set(text))
			return weir_reject(
				error, "a client cannot set %.*s", (int)strcspn(text, "="), text);
		measurement->overrides[source->override_count++] = text;
	}
	for (size_t i = 0; i < own->override_count; i++)
		measurement->overrides[source->override_count++] = own->overrides[i];
	source->operators = own->operators;
	return 0;
}

// A server that listens on all addresses answers from the one that the client has used. Behind a
// NAT that is not its own, and the route decides.
static int choose_own_ip(
	const struct bench_server *server, const json_t *request, struct ip_address *ip,
	struct weir_error *error) {
	struct address named = {0};
	if (!ip_is_unspecified(*ip))
		return 0;
	if (address_parse(text_at(request, "to"), &named) && ip_is_unicast(named.ip) &&
	    ip_is_v4(named.ip) == ip_is_v4(server->client.ip) &&
	    nic_is_here(&(struct node){
		    .device_kind = DEVICE_KERNEL, .device = "kernel", .ip = named.ip})) {
		*ip = named.ip;
		return 0;
	}
	return bench_source_ip(server->client, ip, error);
}

// The client's address is the one that its request came from, whatever the request says.
static int make_job(
	const struct bench_server *server, struct measurement *measurement,
	struct weir_error *error) {
	const json_t *request = measurement->request,
		     *workers = json_object_get(request, "workers");
	struct bench_ends ends = {
		BENCH_SERVER,
		server->device,
		{server->client, server->address},
		{json_integer_value(json_array_get(workers, BENCH_CLIENT)),
	         json_integer_value(json_array_get(workers, BENCH_SERVER))},
		server->access->setting,
		integer_at(request, "token")};
	if (ends.token == 0)
		return weir_reject(error, "the request has no token");
	if (choose_own_ip(server, request, &ends.addresses[BENCH_SERVER].ip, error) < 0 ||
	    (measurement->job = bench_ends_job(
		     &ends, &measurement->arguments, measurement->mode, error)) == NULL)
		return -1;
	struct job *job = measurement->job;
	plan_choose_mtu(job, BENCH_SERVER);
	job->settings.network.connect_timeout =
		true_at(request, "pci") || job->nodes[BENCH_SERVER].device_kind == DEVICE_PCI
		? CONNECT_TIMEOUT_PCI
		: CONNECT_TIMEOUT;
	return 0;
}

// measurement_free follows even a failure.
static int measurement_read(
	const struct bench_server *server, struct measurement *measurement,
	struct weir_error *error) {
	const json_t *request = measurement->request;
	for (size_t i = 0; i < COUNT_OF(modes); i++)
		if (text_at_is(request, "command", modes[i]->command->name))
			measurement->mode = modes[i];
	if (integer_at(request, "protocol") != BENCH_PROTOCOL || measurement->mode == NULL)
		return weir_reject(
			error,
			"it is weir " WEIR_VERSION ", which does not know this kind of request");
	return read_flags(measurement, error) < 0 || read_settings(server, measurement, error) < 0
		? -1
		: make_job(server, measurement, error);
}

// Finds what would fail now, while the client can still be told why.
static int check_job(const struct job *job, struct weir_error *error) {
	const struct node *own = &job->nodes[BENCH_SERVER];
	if ((uint64_t)job->settings.network.failure_timeout > FAILURE_TIMEOUT_MAX)
		return weir_reject(
			error, "network.failure-timeout may be %s at most",
			human_duration(FAILURE_TIMEOUT_MAX).text);
	struct plan *plan = plan_new(job, error);
	if (plan == NULL)
		return -1;
	const struct host_request request = plan_host_request(plan, BENCH_SERVER);
	const uint64_t needed = host_memory_needed(&request);
	int result = nic_check(own, request.mtu, error);
	plan_free(plan);
	if (result == 0 && needed > (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2)
		result = weir_reject(
			error, "that would take %s, which is over half of its memory",
			human_size(needed).text);
	return result == 0 ? bench_check_placements(job, own->name, error) : -1;
}

// Sets `server->request` if the request is to be measured.
static json_t *judge(struct bench_server *server, json_t *request, const char *peer) {
	struct measurement measurement = {json_incref(request)};
	struct weir_error error;
	address_parse(peer, &server->client);
	json_t *answer = NULL;
	if (measurement_read(server, &measurement, &error) < 0 ||
	    check_job(measurement.job, &error) < 0) {
		log_line(LOG_WARNING, "refused %s: %s", peer, error.text);
		answer = json_pack(
			"{so si}", "error", json_from_text(error.text), "fault", error.fault);
	} else {
		answer = json_pack(
			"{sI}", "connect_timeout",
			(json_int_t)measurement.job->settings.network.connect_timeout);
		if (!true_at(request, "dry"))
			server->request[min_u64(
				json_dumpb(
					request, server->request, BENCH_MESSAGE_MAX, JSON_COMPACT),
				BENCH_MESSAGE_MAX)] = '\0';
	}
	measurement_free(&measurement);
	return answer;
}

static void
answer_client(struct bench_server *server, struct weir_node *node, struct weir_stream *stream) {
	const struct text_line peer = line_format("%s", weir_stream_info(stream)->peer);
	json_t *request = bench_receive(stream);
	if (request == NULL) {
		log_line(
			LOG_WARNING, "refused %s, which has sent no request of `weir bench`",
			peer.text);
		weir_stream_close(stream);
		return;
	}
	json_t *answer = judge(server, request, peer.text);
	json_decref(request);
	weir_stream_close(stream);
	struct weir_stream *reply = NULL;
	if (bench_send(node, peer.text, answer, &reply) != WEIR_IO_OK ||
	    weir_stream_wait(reply, WEIR_UNTIL_READ, BENCH_ANSWER_TIME) != WEIR_IO_OK)
		server->request[0] = '\0';
	weir_stream_close(reply);
}

static void announce(const struct bench_server *server, const char *address) {
	access_announce(server->access, "bench exchange", address);
	if (strcmp(server->device, "memif") == 0)
		log_line(
			LOG_NOTE, "on this host, run: weir bench exchange --device memif --to %s",
			address);
}

// Runs in a child, until a request has been accepted.
static int listen_for_request(void *context, struct weir_error *error) {
	struct bench_server *server = context;
	const struct address own = server->address;
	const struct stop_switch *stop = cli_catch_stop();
	struct weir_node *node = bench_open_end(
		server->idle_job, BENCH_SERVER,
		ip_prefix_port_text(own.ip, own.prefix, own.port).text, error);
	if (node == NULL)
		return -1;
	address_parse(weir_node_address(node), &server->address);
	server->address.prefix = own.prefix;
	if (!server->has_listened)
		announce(server, weir_node_address(node));
	server->has_listened = true;
	while (server->request[0] == '\0' && stop->presses == 0) {
		struct weir_stream *stream = NULL;
		if (weir_node_accept(node, &stream, BENCH_SLICE) == WEIR_IO_OK)
			answer_client(server, node, stream);
	}
	weir_node_shutdown(node);
	weir_node_close(node);
	return 0;
}

// Runs in a child. Returns an exit status whose cause has been shown, or -1.
static int serve_request(void *context, struct weir_error *error) {
	const struct bench_server *server = context;
	struct measurement measurement = {json_loads(server->request, 0, NULL)};
	int result = measurement_read(server, &measurement, error);
	if (result == 0) {
		log_line(
			LOG_NOTE, "%s for %s", measurement.mode->command->name,
			ip_port_text(server->client.ip, server->client.port).text);
		result = measurement.mode->serve(
			measurement.job, BENCH_SERVER, &measurement.arguments);
	}
	measurement_free(&measurement);
	return result;
}

// The signals stay blocked between the children, so that none is missed.
static int serve_until_stopped(struct bench_server *server, struct weir_error *error) {
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (bool stopped = false; !stopped;) {
		server->request[0] = '\0';
		if (bench_call_in_child(
			    listen_for_request, server, sizeof(*server), &stopped, error) < 0) {
			if (!server->has_listened)
				return -1;
			log_line(LOG_WARNING, "%s; trying again", error->text);
			stopped |= sigtimedwait(&signals, NULL, &(struct timespec){1}) > 0;
		} else if (!stopped && server->request[0] != '\0') {
			const int result = bench_call_in_child(
				serve_request, server, sizeof(*server), &stopped, error);
			if (result < 0)
				console_report(error);
			if (!stopped)
				log_line(
					LOG_NOTE, "%s; ready for the next client",
					result == 0 ? "done" : "failed");
		}
	}
	return 0;
}

// What both ends must agree on is the client's to give.
static int check_overrides(const struct job_source *source, struct weir_error *error) {
	if (source->override_count > SETTINGS_MAX)
		return weir_reject(error, "-D may be given %d times at most", SETTINGS_MAX);
	for (size_t i = 0; i < source->override_count; i++) {
		const char *override = source->overrides[i];
		const char *own = bench_node_override(override, BENCH_SERVER);
		const struct text_line name =
			line_format("%.*s", (int)strcspn(override, "="), override);
		const struct setting *setting = own == NULL ? setting_find(name.text, error) : NULL;
		if (own != NULL && text_after(own, "address=") != NULL)
			return weir_reject(error, "-D %s: use --listen", name.text);
		if (own == NULL && setting == NULL && !is_only_for_nodes(override))
			return error_prefix(error, "-D %s", name.text);
		if (own != NULL ? text_after(own, "workers=") != NULL
		                : setting == NULL || !setting->per_host)
			return weir_reject(
				error, "-D %s: give that on the client, for both ends", name.text);
	}
	return 0;
}

static int read_address(struct bench_server *server, const char *text, struct weir_error *error) {
	const bool kernel = strcmp(server->device, "kernel") == 0;
	struct address *address = &server->address;
	*address = (struct address){.port = PORT_DEFAULT_UDP};
	if (address_read_own(text, address, error) < 0)
		return error_prefix(error, "--listen");
	if (!kernel && (ip_is_unspecified(address->ip) || address->port == 0))
		return weir_reject(
			error,
			"the device %.256s needs an address of its own, such as --listen "
			"10.0.0.2/24",
			server->device);
	return 0;
}

// Loading a job checks the server's options. No client has come, so it has a stand-in for one, and
// for the parts of its own address that are still open.
static struct job *load_idle_job(const struct bench_server *server, struct weir_error *error) {
	struct address own = server->address;
	if (ip_is_unspecified(own.ip))
		own = (struct address){ip_from_v4(INADDR_LOOPBACK), .port = own.port};
	own.port = max_u64(own.port, 2);
	const struct bench_ends ends = {
		BENCH_SERVER,
		server->device,
		{{own.ip, own.prefix, 1}, own},
		{1, 1},
		server->access->setting};
	return bench_ends_job(&ends, server->arguments, &raw_mode, error);
}

static int bench_server(const struct arguments *arguments, struct weir_error *error) {
	struct access access;
	struct bench_server server = {
		arguments, &access, .device = bench_own_device(arguments, BENCH_SERVER)};
	const char *address = flag_given(arguments, "listen") || strcmp(server.device, "memif") != 0
		? flag_text(arguments, "listen")
		: MEMIF_ADDRESS;
	struct job *job = NULL;
	if (check_overrides(&arguments->job, error) < 0 ||
	    read_address(&server, address, error) < 0 ||
	    bench_choose_access(&access, arguments, server.device, address, true, error) < 0 ||
	    (server.idle_job = job = load_idle_job(&server, error)) == NULL)
		return -1;
	const int result = serve_until_stopped(&server, error);
	job_free(job);
	return result;
}

static const struct weir_option flags[] = {
	{"listen", WEIR_TEXT, "0.0.0.0:7400",
         .help = "The HOST[:port] to serve at, or IP/prefix[:port] on a DPDK device"},
	{"device", WEIR_TEXT, "kernel", .help = "As a node's device in a job file"},
	FLAG_KEY_FILE,
	FLAG_TRUSTED_NETWORK,
	{NULL},
};

const struct command bench_server_command = {
	.name = "bench server",
	.help = "Be the far end of one measurement after another, for the commands with --to",
	.flags = flags,
	.run = bench_server,
	.takes_node_settings = true,
};
