// Path MTU probing. Before a link carries data, and again when one frame is lost repeatedly, a
// padded packet tests whether full-size datagrams pass. If they do not, a binary search finds the
// largest size that does, for the error message.
//
// A probe counts as lost only when later packets are acknowledged, so a path that is down is not
// mistaken for one with a small MTU.
#include "dataplane/transport/internal.h"

// A failed probe ends the link, so the full size is tried many times, over most of a second.
#define FULL_SIZE_TRIES 40
#define QUICK_TRIES 6
#define SLOW_TRY_INTERVAL (20 * MILLISECOND)

static void try_size(struct link *link, uint32_t size) {
	link->probe.size = size;
	link->probe.item.losses = 0;
	link->probe.due = link->transport->now;
	link_schedule(link);
}

void probe_start(struct link *link) {
	if (link->probe.size != 0 || link->report.error != LINK_FINE)
		return;
	link->probe.passes = WIRE_DATAGRAM_MIN;
	link->probe.fails = link->datagram_max + 1;
	try_size(link, link->datagram_max);
}

static void search_on(struct link *link) {
	struct mtu_probe *probe = &link->probe;
	probe->size = 0;
	if (probe->passes == link->datagram_max &&
	    probe->repeats++ < link->transport->config.extra_probes)
		try_size(link, probe->passes);
	else if (probe->passes == link->datagram_max)
		link_set_phase(link, LINK_UP);
	else if (probe->fails - probe->passes > 1)
		try_size(link, (probe->passes + probe->fails) / 2);
	else
		link_fail(link, LINK_NARROW, probe->passes);
}

void probe_delivered(struct link *link) {
	link->probe.passes = link->probe.size;
	search_on(link);
}

void probe_lost(struct link *link) {
	struct mtu_probe *probe = &link->probe;
	bool full_size = probe->size == link->datagram_max;
	if (probe->item.losses < QUICK_TRIES) {
		probe->due = link->transport->now;
	} else if (
		(full_size && probe->item.losses < FULL_SIZE_TRIES) ||
		probe->size == WIRE_DATAGRAM_MIN) {
		probe->due = link->transport->now + SLOW_TRY_INTERVAL;
	} else {
		probe->fails = probe->size;
		search_on(link);
	}
}

uint64_t probe_poll(struct link *link) {
	struct mtu_probe *probe = &link->probe;
	if (probe->size == 0 || list_holds(&probe->item.node))
		return NEVER;
	if (probe->due > link->transport->now)
		return probe->due;
	link_queue_control(link, &probe->item, true);
	return NEVER;
}
