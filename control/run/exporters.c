#include "control/run/exporters.h"

#include "control/monitor/monitor.h"
#include "control/monitor/telemetry.h"
#include "dataplane/base/log.h"
#include "drivers/os/ip_text.h"

#include <errno.h>
#include <string.h>

// The web page is announced only after this time, because a shorter job has no use for it.
#define ANNOUNCE_AFTER (2 * SECOND)

void exporters_open(struct exporters *exporters, struct controller *controller) {
	const char *address = controller_job(controller)->settings.web.address;
	if (controller->node != 0 || controller->options.probe_only)
		return;
	exporters->open = true;
	publisher_open(
		&exporters->publisher, monitor_of(controller)->published,
		controller->platform->control);
	telemetry_serve(&exporters->publisher);
	exporters->announced = address == NULL;
	if (address == NULL ||
	    (exporters->web = web_open(controller_job(controller), &exporters->publisher)) !=
	            NULL ||
	    errno == EADDRINUSE)
		return;
	log_line(LOG_WARNING, "no web page at %s (web.address): %s", address, strerror(errno));
	exporters->announced = true;
}

static void announce(const struct exporters *exporters, const struct settings *settings) {
	if (exporters->web != NULL)
		log_line(
			LOG_NOTE, "watch the job at http://%s:%u/", ip_text(settings->web.ip).text,
			settings->web.port);
	else
		log_line(
			LOG_NOTE, "no web page, as %s is in use; web.address chooses another",
			settings->web.address);
}

void exporters_update(struct exporters *exporters, struct controller *controller) {
	if (!exporters->open)
		return;
	if (atomic_exchange(&exporters->publisher.channels_wanted, false))
		monitor_want_channels(controller);
	publisher_put(&exporters->publisher, monitor_of(controller)->published);
	if (!exporters->announced && monitor_of(controller)->published->time >= ANNOUNCE_AFTER) {
		exporters->announced = true;
		announce(exporters, &controller_job(controller)->settings);
	}
}

void exporters_close(struct exporters *exporters) {
	if (!exporters->open)
		return;
	publisher_close(&exporters->publisher);
	telemetry_serve(NULL);
	web_close(exporters->web);
}
