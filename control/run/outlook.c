#include "control/run/outlook.h"

#include "control/metrics/monitor.h"
#include "control/metrics/telemetry.h"
#include "dataplane/base/log.h"
#include "drivers/os/ip_text.h"

#include <errno.h>
#include <string.h>

// A job that is over sooner has no use for a page, nor for news of one.
#define ANNOUNCE_AFTER (2 * SECOND)

void outlook_open(struct outlook *outlook, struct controller *controller) {
	const char *address = controller_job(controller)->settings.web.address;
	if (controller->node != 0 || controller->options.probe_only)
		return;
	outlook->open = true;
	showcase_open(
		&outlook->showcase, monitor_of(controller)->picture, controller->platform->control);
	telemetry_serve(&outlook->showcase);
	outlook->announced = address == NULL;
	if (address == NULL ||
	    (outlook->web = web_open(controller_job(controller), &outlook->showcase)) != NULL ||
	    errno == EADDRINUSE)
		return;
	log_line(LOG_WARNING, "no web page at %s (web.address): %s", address, strerror(errno));
	outlook->announced = true;
}

static void announce(const struct outlook *outlook, const struct settings *settings) {
	if (outlook->web != NULL)
		log_line(
			LOG_NOTE, "watch the job at http://%s:%u/", ip_text(settings->web.ip).text,
			settings->web.port);
	else
		log_line(
			LOG_NOTE, "no web page, as %s is in use; web.address chooses another",
			settings->web.address);
}

void outlook_update(struct outlook *outlook, struct controller *controller) {
	if (!outlook->open)
		return;
	if (atomic_exchange(&outlook->showcase.channels_wanted, false))
		monitor_want_channels(controller);
	showcase_put(&outlook->showcase, monitor_of(controller)->picture);
	if (!outlook->announced && monitor_of(controller)->picture->time >= ANNOUNCE_AFTER) {
		outlook->announced = true;
		announce(outlook, &controller_job(controller)->settings);
	}
}

void outlook_close(struct outlook *outlook) {
	if (!outlook->open)
		return;
	showcase_close(&outlook->showcase);
	telemetry_serve(NULL);
	web_close(outlook->web);
}
