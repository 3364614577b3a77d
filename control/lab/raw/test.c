#include "control/lab/raw/test.h"

#include "control/base/json.h"
#include "control/lab/raw/rpc.h"
#include "control/lab/raw/search.h"
#include "control/lab/testbed.h"
#include "dataplane/base/log.h"
#include "drivers/host/nic.h"
#include "drivers/os/clock.h"
#include "drivers/setup/device_facts.h"

#define LINK_POLL (5 * MILLISECOND)
#define SINK_TIMEOUT SECOND
#define END_TIMEOUT (350 * MILLISECOND)

// Whether the device has a link only while a program runs at its other end. On such a device, a far
// end that does not reply within SINK_TIMEOUT is taken to be a sink.
static bool link_implies_peer(const struct node *node) {
	return nic_is(node, "net_memif") || nic_is(node, "net_vhost");
}

// Waits for the link and finds out what is at the far end. Sets `far_testbed` if that is weir.
static int find_far_end(
	struct test_node *node, struct trial *trial, json_t **far_testbed,
	struct weir_error *error) {
	const struct node *own = host_node(node->host);
	const uint64_t timeout = node->job->settings.network.connect_timeout;
	for (uint64_t deadline = clock_now() + timeout; !device_facts(node->host).link_up;) {
		if (clock_now() > deadline || node->stop->presses > 0)
			return rpc_fail_silent(node, "", error);
		test_node_wait(node, LINK_POLL);
	}
	if (trial->far_end == FAR_NONE || nic_is(own, "net_null")) {
		trial->far_end = FAR_NONE;
		return 0;
	}
	const bool may_be_sink = trial->far_end == FAR_AUTO && link_implies_peer(own);
	json_t *answer = rpc_testbed(node, may_be_sink ? SINK_TIMEOUT : timeout);
	if (answer == NULL && !may_be_sink)
		return rpc_fail_silent(
			node,
			"; run weir bench raw there too, or a mirror such as testpmd in macswap "
			"mode, or pass --far-end none",
			error);
	const enum far_end found = answer == NULL ? FAR_NONE
		: json_is_null(answer)            ? FAR_MIRROR
						  : FAR_WEIR;
	*far_testbed = found == FAR_WEIR ? answer : NULL;
	if (trial->far_end != FAR_AUTO && trial->far_end != found)
		return weir_fail(
			error, "the far end is %s, not %s", far_end_names[found],
			far_end_names[trial->far_end]);
	trial->far_end = found;
	return 0;
}

static int run_intervals(
	struct test_node *node, const struct raw_test *test, json_t **result,
	struct weir_error *error) {
	struct trial trial = test->trial;
	struct trial_counts total = {0}, counts;
	for (uint64_t left = trial.duration; left > 0 && node->stop->presses == 0;
	     left -= trial.duration) {
		trial.duration = test->interval > 0 ? min_u64(left, test->interval) : left;
		if (trial_run(node, &trial, &counts, error) < 0)
			return -1;
		for (int i = 0; i < RAW_COUNTS; i++) {
			total.near[i] += counts.near[i];
			total.far[i] += counts.far[i];
		}
		json_replace(result, trial_result(node, &trial, &total));
		json_t *latest = trial_result(node, &trial, &counts);
		if (test->interval > 0)
			test->progress(test->context, latest);
		json_decref(latest);
	}
	return 0;
}

static bool loss_is_tolerable(const struct raw_test *test, const json_t *latest) {
	return integer_at(latest, "frames_received") > 0 && number_at(latest, "loss") <= test->loss;
}

// The result is the fastest trial that passed, or failing that the last one.
static int run_search(
	struct test_node *node, const struct raw_test *test, json_t **result,
	struct weir_error *error) {
	struct trial trial = test->trial;
	struct search search = {0};
	json_t *trials = json_array();
	struct trial_counts counts;
	bool found = false;
	int status = 0;
	while ((status = trial_run(node, &trial, &counts, error)) == 0 &&
	       node->stop->presses == 0) {
		json_t *latest = trial_result(node, &trial, &counts);
		const bool passed = loss_is_tolerable(test, latest);
		const double delivered = number_at(latest, "frames_per_second");
		json_object_set_new(latest, "passed", json_boolean(passed));
		json_array_append_new(trials, latest);
		test->progress(test->context, latest);
		if (!found || (passed && delivered > number_at(*result, "frames_per_second")))
			json_replace(result, json_copy(latest));
		found |= passed;
		trial.rate = search_next(
			&search, trial.rate,
			number_at(json_object_get(latest, "sent"), "frames_per_second"), delivered,
			passed);
		if (trial.rate == 0)
			break;
	}
	json_object_set_new(
		*result, "search",
		json_pack("{sb sf so}", "found", found, "tolerance", test->loss, "trials", trials));
	return status;
}

static int
measure(struct test_node *node, struct raw_test *test, json_t **result, struct weir_error *error) {
	struct trial *trial = &test->trial;
	if (trial->far_end == FAR_NONE && (test->search || trial->both_ways))
		return weir_reject(
			error,
			"--search and --both-ways need a far end that counts frames or returns "
			"them");
	trial->both_ways |= trial->far_end == FAR_MIRROR;
	trial->link_speed = device_facts(node->host).link_speed;
	test->required.amount = rate_resolve(test->required, &trial->mix, trial->link_speed, error);
	if (test->required.amount < 0 ||
	    (trial->rate = rate_resolve(test->rate, &trial->mix, trial->link_speed, error)) < 0)
		return -1;
	struct trial warm_up = *trial;
	warm_up.duration = test->warm_up;
	if (test->warm_up > 0 && trial_run(node, &warm_up, &(struct trial_counts){0}, error) < 0)
		return -1;
	return (test->search ? run_search : run_intervals)(node, test, result, error);
}

static void describe(
	const struct test_node *node, const struct raw_test *test, json_t *result,
	json_t *far_testbed) {
	const struct trial *trial = &test->trial;
	const double link = (double)trial->link_speed;
	testbed_describe_device(node->testbed, node->host);
	json_object_update_new(
		result,
		json_pack(
			"{sf sb sb si si ss so so}", "frame_size", trial->mix.mean, "imix",
			trial->mix.count > 1, "both_ways", trial->both_ways, "flows", trial->flows,
			"workers", node->worker_count, "far_end", far_end_names[trial->far_end],
			"link_gbps", json_null_unless_positive(link / 1e9), "link",
			link > 0 ? trial_link_limit(trial) : json_null()));
	testbed_attach(result, json_pack("[O O*]", node->testbed, far_testbed));
}

// An unmet requirement is recorded in the result, and is not an error.
static void check_requirement(const struct raw_test *test, json_t *result) {
	if (test->required.amount == 0)
		return;
	const bool met = number_at(result, "frames_per_second") >= test->required.amount &&
		(test->trial.far_end == FAR_NONE || loss_is_tolerable(test, result));
	json_object_set_new(
		result, "required",
		json_pack(
			"{sf sf sb}", "frames_per_second", test->required.amount, "loss",
			test->loss, "met", met));
}

static int run_first_node(
	struct test_node *node, struct raw_test *test, json_t **result, struct weir_error *error) {
	json_t *far_testbed = NULL;
	int status = find_far_end(node, &test->trial, &far_testbed, error);
	if (status == 0)
		status = measure(node, test, result, error);
	if (status == 0 && !device_facts(node->host).link_up)
		status = weir_fail(error, "the link went down during the test");
	if (far_testbed != NULL)
		rpc_call(node, &(struct raw_message){.method = RPC_END}, END_TIMEOUT);
	if (*result != NULL) {
		describe(node, test, *result, far_testbed);
		check_requirement(test, *result);
	}
	json_decref(far_testbed);
	return status == 0 && node->stop->presses > 0 ? weir_fail(error, "stopped") : status;
}

int raw_test_run(
	struct raw_test *test, const struct job *job, uint32_t index,
	const struct stop_switch *stop, json_t **result, struct weir_error *error) {
	if (index > 1) {
		log_line(LOG_NOTE, "only the first two nodes take part");
		return 0;
	}
	struct test_node node;
	int status = test_node_open(&node, job, index, test->far_mac, stop, error);
	if (status == 0)
		status = index == 0 ? run_first_node(&node, test, result, error)
				    : rpc_serve(&node, error);
	test_node_close(&node);
	return status;
}
