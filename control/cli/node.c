#include "control/cli/node.h"

#include "control/cli/console.h"
#include "dataplane/base/log.h"
#include "drivers/host/clock.h"

#include <signal.h>
#include <unistd.h>

// One Ctrl-C reaches a node both from the terminal and from the process that launched it.
#define SAME_PRESS (500 * MILLISECOND)

static struct stop_switch stop;

static void on_signal(int number, siginfo_t *info, void *context) {
	(void)number, (void)context;
	if (info->si_code == SI_QUEUE && info->si_pid == getppid()) {
		stop.lost_node = info->si_value.sival_int + 1;
		stop_switch_press(&stop);
		return;
	}
	static _Atomic uint64_t pressed_at;
	uint64_t now = clock_now();
	if (now - atomic_exchange(&pressed_at, now) > SAME_PRESS || stop.presses == 0)
		stop_switch_press(&stop);
}

struct stop_switch *cli_catch_stop(void) {
	const struct sigaction action = {
		.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return &stop;
}

// The others would otherwise wait for this node, and never learn the cause.
static int
refuse(struct job *job, uint32_t node, struct process_options options, struct weir_error *cause) {
	int status = console_finish(-1, cause);
	if (job->node_count > 1) {
		struct weir_error ignored;
		log_set_sink(NULL);
		options.member.refusal = cause;
		options.stop = cli_catch_stop();
		process_run(job, node, &options, &ignored);
	}
	return status;
}

int cli_run_node(struct job *job, uint32_t node, struct process_options options) {
	struct weir_error error;
	if (job_inspect(job, node, &error) < 0)
		return refuse(job, node, options, &error);
	options.stop = cli_catch_stop();
	int result = process_run(job, node, &options, &error);
	console_status(NULL);
	// The thread that was left behind may hold stdout's lock, or use what `exit` would destroy.
	if (result < 0 && job_is_abandoned(job))
		_exit(console_report(&error));
	return console_finish(result, &error);
}
