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
#define CABLE_PATIENCE SECOND
#define CLOSE_FRAME_PATIENCE (350 * MILLISECOND)

// Whether the device has a link only while something runs at its other end. If that says nothing
// at once, it is a sink.
static bool is_cable(const struct node *node) {
	return nic_is(node, "net_memif") || nic_is(node, "net_vhost");
}

// Gives the far end's rig in `far_rig`, if it has one.
static int meet_far_end(
	struct station *station, struct trial *trial, json_t **far_rig, struct weir_error *error) {
	const struct node *node = host_node(station->host);
	const uint64_t patience = station->job->settings.network.connect_timeout;
	for (uint64_t deadline = clock_now() + patience; !device_facts(station->host).link_up;) {
		if (clock_now() > deadline || station->stop->presses > 0)
			return talk_silence(station, "", error);
		station_wait(station, LINK_POLL);
	}
	if (trial->far_end == FAR_NONE || nic_is(node, "net_null")) {
		trial->far_end = FAR_NONE;
		return 0;
	}
	const bool may_be_sink = trial->far_end == FAR_AUTO && is_cable(node);
	json_t *answer = talk_ask(
		station, json_pack("{ss}", "ask", "rig"), may_be_sink ? CABLE_PATIENCE : patience);
	if (answer == NULL && !may_be_sink)
		return talk_silence(
			station,
			"; run weir bench raw there too, or a mirror such as testpmd in macswap "
			"mode, or pass --far-end none",
			error);
	const enum far_end found = answer == NULL ? FAR_NONE
		: json_is_null(answer)            ? FAR_MIRROR
						  : FAR_WEIR;
	*far_rig = found == FAR_WEIR ? answer : NULL;
	if (trial->far_end != FAR_AUTO && trial->far_end != found)
		return weir_fail(
			error, "the far end is %s, not %s", far_end_names[found],
			far_end_names[trial->far_end]);
	trial->far_end = found;
	return 0;
}

// Sets `result` only if the trial succeeds.
static int
run_one(struct station *station, const struct trial *trial, json_t **result,
        struct weir_error *error) {
	json_t *tally = json_object();
	const int status = trial_run(station, trial, tally, error);
	if (status == 0)
		json_replace(result, trial_account(station, trial, tally));
	json_decref(tally);
	return status;
}

static void add_tally(json_t *total, json_t *part) {
	const char *end = NULL, *name = NULL;
	json_t *counts = NULL, *value = NULL;
	json_object_foreach (part, end, counts)
		json_object_foreach (counts, name, value)
			add_integer(json_object_get(total, end), name, json_integer_value(value));
}

static int run_intervals(
	struct station *station, const struct raw_test *test, json_t **result,
	struct weir_error *error) {
	struct trial trial = test->trial;
	json_t *total = json_pack("{s{} s{}}", "near", "far");
	int status = 0;
	for (uint64_t left = trial.duration; left > 0 && status == 0 && station->stop->presses == 0;
	     left -= trial.duration) {
		json_t *tally = json_object();
		trial.duration = test->interval > 0 ? min_u64(left, test->interval) : left;
		if ((status = trial_run(station, &trial, tally, error)) == 0) {
			add_tally(total, tally);
			json_replace(result, trial_account(station, &trial, total));
			json_t *account = trial_account(station, &trial, tally);
			if (test->interval > 0)
				test->progress(test->context, account);
			json_decref(account);
		}
		json_decref(tally);
	}
	json_decref(total);
	return status;
}

static bool loss_is_tolerable(const struct raw_test *test, const json_t *account) {
	return integer_at(account, "frames_received") > 0 &&
		number_at(account, "loss") <= test->loss;
}

// The result is the fastest trial that passed, or failing that the last one.
static int run_search(
	struct station *station, const struct raw_test *test, json_t **result,
	struct weir_error *error) {
	struct trial trial = test->trial;
	struct search search = {0};
	json_t *trials = json_array(), *account = NULL;
	bool found = false;
	int status = 0;
	while ((status = run_one(station, &trial, &account, error)) == 0 &&
	       station->stop->presses == 0) {
		const bool passed = loss_is_tolerable(test, account);
		const double delivered = number_at(account, "frames_per_second");
		json_object_set_new(account, "passed", json_boolean(passed));
		json_array_append(trials, account);
		test->progress(test->context, account);
		if (!found || (passed && delivered > number_at(*result, "frames_per_second")))
			json_replace(result, json_copy(account));
		found |= passed;
		trial.rate = search_next(
			&search, trial.rate,
			number_at(json_object_get(account, "sent"), "frames_per_second"), delivered,
			passed);
		if (trial.rate == 0)
			break;
	}
	json_decref(account);
	json_object_set_new(
		*result, "search",
		json_pack("{sb sf so}", "found", found, "tolerance", test->loss, "trials", trials));
	return status;
}

static int
measure(struct station *station, struct raw_test *test, json_t **result, struct weir_error *error) {
	struct trial *trial = &test->trial;
	if (trial->far_end == FAR_NONE && (test->search || trial->both_ways))
		return weir_reject(
			error,
			"--search and --both-ways need a far end that counts frames or returns "
			"them");
	trial->both_ways |= trial->far_end == FAR_MIRROR;
	trial->link_speed = device_facts(station->host).link_speed;
	test->required.amount = rate_resolve(test->required, &trial->mix, trial->link_speed, error);
	if (test->required.amount < 0 ||
	    (trial->rate = rate_resolve(test->rate, &trial->mix, trial->link_speed, error)) < 0)
		return -1;
	if (test->warm_up > 0) {
		struct trial warm_up = *trial;
		json_t *unused = NULL;
		warm_up.duration = test->warm_up;
		if (run_one(station, &warm_up, &unused, error) < 0)
			return -1;
		json_decref(unused);
	}
	return (test->search ? run_search : run_intervals)(station, test, result, error);
}

static void describe(
	const struct station *station, const struct raw_test *test, json_t *result,
	json_t *far_rig) {
	const struct trial *trial = &test->trial;
	const double link = (double)trial->link_speed;
	rig_describe_device(station->rig, station->host);
	json_object_update_new(
		result,
		json_pack(
			"{sf sb sb si si ss so so}", "frame_size", trial->mix.mean, "imix",
			trial->mix.count > 1, "both_ways", trial->both_ways, "flows", trial->flows,
			"workers", station->worker_count, "far_end", far_end_names[trial->far_end],
			"link_gbps", link > 0 ? json_real(link / 1e9) : json_null(), "link",
			link > 0 ? trial_link_limit(trial) : json_null()));
	rig_attach(result, json_pack("[O O*]", station->rig, far_rig));
}

// A requirement that is not met leaves the result whole.
static void judge(const struct raw_test *test, json_t *result) {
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

static int
lead(struct station *station, struct raw_test *test, json_t **result, struct weir_error *error) {
	json_t *far_rig = NULL;
	int status = meet_far_end(station, &test->trial, &far_rig, error);
	if (status == 0)
		status = measure(station, test, result, error);
	if (status == 0 && !device_facts(station->host).link_up)
		status = weir_fail(error, "the link went down during the test");
	if (far_rig != NULL)
		json_decref(
			talk_ask(station, json_pack("{ss}", "ask", "end"), CLOSE_FRAME_PATIENCE));
	if (*result != NULL) {
		describe(station, test, *result, far_rig);
		judge(test, *result);
	}
	json_decref(far_rig);
	return status == 0 && station->stop->presses > 0 ? weir_fail(error, "stopped") : status;
}

int raw_test_run(
	struct raw_test *test, const struct job *job, uint32_t node, const struct stop_switch *stop,
	json_t **result, struct weir_error *error) {
	if (node > 1) {
		log_line(LOG_NOTE, "only the first two nodes take part");
		return 0;
	}
	struct station station;
	int status = station_open(&station, job, node, test->far_mac, stop, error);
	if (status == 0)
		status = node == 0 ? lead(&station, test, result, error)
				   : talk_serve(&station, error);
	station_close(&station);
	return status;
}
