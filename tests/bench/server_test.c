#include "control/base/json.h"
#include "control/cli/bench_remote.h"
#include "drivers/os/children.h"
#include "drivers/os/sysfs.h"
#include "tests/streams/support.h"
#include "tests/support/shell.h"

#include <signal.h>
#include <sys/wait.h>

TestSuite(bench_server, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(bench_server, serves_every_mode_in_turn)
SHELL_TEST(bench_server, serves_on_memif)
SHELL_TEST(bench_server, serves_on_a_dpdk_device, need_root())
SHELL_TEST(bench_server, uses_the_paths_mtu, need_root())
SHELL_TEST(bench_server, prints_the_command_for_another_host, need_root())
SHELL_TEST(bench_server, serves_only_those_with_its_key)
SHELL_TEST(bench_server, outlives_a_client_of_exchange)
SHELL_TEST(bench_server, outlives_a_client_of_raw)
SHELL_TEST(bench_server, outlives_a_client_of_streams)
SHELL_TEST(bench_server, a_client_notices_that_the_server_has_died)
SHELL_TEST(bench_server, mistakes_with_to_are_named)

// Sends a sound request for a dry run, with these members changed. Returns the answer's error.
static struct text_line
refusal_of(struct weir_node *node, const char *server, const char *changes) {
	json_t *request = json_pack(
		"{si ss si sb s[ii]}", "protocol", BENCH_PROTOCOL, "command", "bench exchange",
		"token", 1, "dry", true, "workers", 1, 1);
	MUST(json_object_update_new(request, json_loads(changes, 0, NULL)) == 0);
	struct weir_stream *out = NULL;
	OK(bench_send(node, server, request, &out));
	struct weir_stream *in = accept_on(node);
	json_t *answer = bench_receive(in);
	MUST(answer != NULL);
	const struct text_line error = line_format("%s", text_at(answer, "error"));
	json_decref(answer);
	weir_stream_close(in);
	weir_stream_close(out);
	return error;
}

// weir's own client refuses most of these before it asks.
Test(bench_server, refuses_requests_that_name_files_devices_or_other_commands) {
	static const char *const cases[][2] = {
		{"{\"command\": \"run\"}", "does not know"},
		{"{\"command\": \"bench sweep\"}", "does not know"},
		{"{\"protocol\": 99}", "does not know"},
		{"{\"settings\": [\"checkpoint.dir=there\"]}", "cannot set checkpoint.dir"},
		{"{\"settings\": [\"security.key-file=key\"]}", "cannot set security.key-file"},
		{"{\"settings\": [\"security.trusted-network=true\"]}", "cannot set security"},
		{"{\"settings\": [\"web.address=127.0.0.1:1\"]}", "cannot set web.address"},
		{"{\"settings\": [\"name=there\"]}", "cannot set name"},
		{"{\"settings\": [\"eal=-v\"]}", "cannot set eal"},
		{"{\"settings\": [\"nodes.server.device=net_null\"]}", "cannot set nodes"},
		{"{\"settings\": [\"nodes.client.address=127.0.0.2\"]}", "cannot set nodes"},
		{"{\"settings\": [\"stages.discard.op=write-file\"]}", "cannot set stages"},
		{"{\"settings\": [7]}", "cannot set"},
		{"{\"settings\": [\"network.failure-timeout=1h\"]}", "1 min at most"},
		{"{\"command\": \"bench rfc2544\", \"flags\": {\"out\": \"there\"}}", "has a flag"},
		{"{\"flags\": {\"channels\": \"1}, {op: write-file\"}}", "channels"},
		{"{\"workers\": [1, 65]}", "too large"},
		{"{\"workers\": null}", "too small"},
		{"{\"token\": 0}", "no token"},
	};
	struct children children = {0};
	const pid_t server = children_fork(&children, SIGTERM);
	if (server == 0)
		shell_exec("serve_until_stopped");
	shell_call("await_address");
	const struct sysfs_text address = sysfs_line("address");
	struct weir_node *node = node_with(NULL);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct text_line error = refusal_of(node, address.text, cases[i][0]);
		cr_expect(
			strstr(error.text, cases[i][1]) != NULL, "%s: %s", cases[i][0], error.text);
	}
	cr_expect_str_empty(refusal_of(node, address.text, "{}").text);
	weir_node_shutdown(node);
	weir_node_close(node);
	int status = -1;
	kill(server, SIGTERM);
	waitpid(server, &status, 0);
	cr_assert_eq(status, 0);
}
