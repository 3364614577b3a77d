#include "control/run/outlook.h"

#include "control/metrics/monitor.h"
#include "control/metrics/telemetry.h"
#include "dataplane/base/log.h"
#include "drivers/host/ip_text.h"

#include <errno.h>
#include <string.h>

// A job that is over sooner has no use for a page, nor for news of one.
#define ANNOUNCE_AFTER (2 * SECOND)

void outlook_open(struct outlook *outlook, struct member *member) {
	const char *address = member_job(member)->settings.web.address;
	if (member->node != 0 || member->options.probe_only)
		return;
	outlook->open = true;
	showcase_open(&outlook->showcase, member->monitor->picture, member->platform->control);
	telemetry_serve(&outlook->showcase);
	outlook->announced = address == NULL;
	if (address == NULL ||
	    (outlook->web = web_open(member_job(member), &outlook->showcase)) != NULL ||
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

void outlook_update(struct outlook *outlook, struct member *member) {
	if (!outlook->open)
		return;
	if (atomic_exchange(&outlook->showcase.channels_wanted, false))
		monitor_want_channels(member);
	showcase_put(&outlook->showcase, member->monitor->picture);
	if (!outlook->announced && member->monitor->picture->time >= ANNOUNCE_AFTER) {
		outlook->announced = true;
		announce(outlook, &member_job(member)->settings);
	}
}

void outlook_close(struct outlook *outlook) {
	if (!outlook->open)
		return;
	showcase_close(&outlook->showcase);
	telemetry_serve(NULL);
	web_close(outlook->web);
}
