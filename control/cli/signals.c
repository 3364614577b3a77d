#include "control/cli/signals.h"

#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "dataplane/base/log.h"
#include "dataplane/format/text.h"
#include "drivers/os/clock.h"
#include "drivers/os/files.h"

#include <signal.h>
#include <unistd.h>

// One Ctrl-C may reach a node both from the terminal and from the process that launched it, so
// signals this close together count once.
#define SAME_PRESS (500 * MILLISECOND)
#define EARLY_STOP "stopped before the job had started"

static struct stop_switch stop;
static atomic_bool early_resumable;
static atomic_int early_summary;

static void catch_with(void (*handler)(int)) {
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

// The console formats on the stack and writes without a lock, so a handler may use it.
static void end_at_once(int number) {
	(void)number;
	static const struct weir_error stopped = {.fault = WEIR_FAILED, .text = EARLY_STOP};
	const struct weir_error *failure = launch_failure();
	bool fine = failure == NULL && early_resumable;
	if (early_summary >= 0)
		write_all(
			early_summary,
			text_of(fine ? "{\"status\": \"stopped\"}\n"
		                     : "{\"status\": \"failed\"}\n"));
	if (fine)
		log_line(LOG_NOTE, EARLY_STOP);
	_exit(fine ? 0 : console_report(failure != NULL ? failure : &stopped));
}

void cli_catch_early_stop(bool resumable, int summary) {
	early_resumable = resumable;
	early_summary = summary;
	catch_with(end_at_once);
}

static void press_stop_switch(int number) {
	(void)number;
	static _Atomic uint64_t pressed_at;
	uint64_t now = clock_now();
	stop.failure = launch_failure();
	if (now - atomic_exchange(&pressed_at, now) > SAME_PRESS || stop.presses == 0 ||
	    stop.failure != NULL)
		stop_switch_press(&stop);
}

struct stop_switch *cli_catch_stop(void) {
	catch_with(press_stop_switch);
	return &stop;
}
