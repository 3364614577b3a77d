// Proves that full-size datagrams pass before a link carries data, and again when a frame keeps
// vanishing. If they do not, a binary search finds the size that does, so the fault has a name.
// A probe is lost only when later packets are acknowledged, so a dead path is not a narrow one.
#include "dataplane/link/internal.h"

// Calling the path narrow fails the job, so that takes many tries, spread over most of a second.
#define FULL_SIZE_TRIES 40
#define QUICK_TRIES 6
#define SLOW_TRY_INTERVAL (20 * MILLISECOND)

static void try_size(struct link *link, uint32_t size) {
	link->probe.size = size;
	link->probe.parcel.losses = 0;
	link->probe.due = link->hub->now;
	link_stir(link);
}

void probe_start(struct link *link) {
	if (link->probe.size != 0 || link->report.verdict != LINK_FINE)
		return;
	link->probe.passes = WIRE_DATAGRAM_MIN;
	link->probe.fails = link->hub->config.datagram_max + 1;
	try_size(link, link->hub->config.datagram_max);
}

static void search_on(struct link *link) {
	struct link_probe *probe = &link->probe;
	probe->size = 0;
	if (probe->passes == link->hub->config.datagram_max &&
	    probe->repeats++ < link->hub->config.extra_probes)
		try_size(link, probe->passes);
	else if (probe->passes == link->hub->config.datagram_max)
		link_set_phase(link, LINK_UP);
	else if (probe->fails - probe->passes > 1)
		try_size(link, (probe->passes + probe->fails) / 2);
	else
		link_give_verdict(link, LINK_NARROW, probe->passes);
}

void probe_delivered(struct link *link) {
	link->probe.passes = link->probe.size;
	search_on(link);
}

void probe_lost(struct link *link) {
	struct link_probe *probe = &link->probe;
	bool full_size = probe->size == link->hub->config.datagram_max;
	if (probe->parcel.losses < QUICK_TRIES) {
		probe->due = link->hub->now;
	} else if (
		(full_size && probe->parcel.losses < FULL_SIZE_TRIES) ||
		probe->size == WIRE_DATAGRAM_MIN) {
		probe->due = link->hub->now + SLOW_TRY_INTERVAL;
	} else {
		probe->fails = probe->size;
		search_on(link);
	}
}

uint64_t probe_poll(struct link *link) {
	struct link_probe *probe = &link->probe;
	if (probe->size == 0 || list_holds(&probe->parcel.node))
		return NEVER;
	if (probe->due > link->hub->now)
		return probe->due;
	link_send_note(link, &probe->parcel, true);
	return NEVER;
}
