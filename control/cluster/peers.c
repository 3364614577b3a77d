// Turns what the links report into waiting, a retry, or the end of the job with its cause.
//
// Attempts are numbered, and only equal generations connect. A node that sees a failure moves to
// the next, and one that hears of a later generation adopts it, so all settle on the same.
#include "control/base/human.h"
#include "control/cluster/internal.h"
#include "control/job/address.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#include <stdio.h>

#define WAITING_NOTICE (2 * SECOND)
#define REFUSAL_WAIT (2 * SECOND)
#define LEDGER_LOOK_INTERVAL SECOND
// Several heartbeats, also of those that the watchdog sends for a blocked worker.
#define NOTABLE_SILENCE (450 * MILLISECOND)
#define TOLD_WAITING (1U << 7)

static void retry(struct member *member, uint32_t generation, const char *cause) {
	if (member->phase == MEMBER_RUNNING)
		log_line(
			LOG_WARNING,
			"%s; rolling back to the last checkpoint once all nodes are here", cause);
	member->generation = max_u64(member->generation + 1, generation);
	member_leave(member, CLOSE_RETRY, "%s", cause);
}

static void lose_peer(struct member *member, uint32_t generation, const char *cause) {
	if (member->platform->storage != NULL)
		retry(member, generation, cause);
	else if (member->attempt.succeeded && member->node != 0) // only its farewell is missing
		member_leave(member, CLOSE_FINISHED, "%s", "");
	else
		member_leave(member, CLOSE_FAILED, "%s", cause);
}

static void judge(struct member *member, const struct link *link) {
	static const char *const parts[JOB_PARTS] = {
		[PART_NODES] = "nodes differ", "stages differ", "settings differ"};
	const struct settings *settings = &member_job(member)->settings;
	const struct link_report *report = &link->report;
	const char *self = node_name(member, member->node);
	const char *peer = node_name(member, link->route.node);
	struct sentence cause;
	switch (atomic_load(&report->verdict)) {
	case LINK_SILENT:
		snprintf(
			cause.text, sizeof(cause.text),
			"node %s is dead or cut off: node %s has heard nothing from it "
			"(network.failure-timeout is %s)%s",
			peer, self, human_duration(settings->network.failure_timeout).text,
			report->phase == LINK_PROBING ? "; it fell silent at the first full-size "
							"frames, which may be an MTU problem"
						      : "");
		lose_peer(member, 0, cause.text);
		break;
	case LINK_RESTARTED:
	case LINK_OUTDATED:
		snprintf(cause.text, sizeof(cause.text), "node %s has restarted", peer);
		lose_peer(member, report->detail, cause.text);
		break;
	case LINK_OTHER_JOB:
		snprintf(
			cause.text, sizeof(cause.text),
			"nodes %s and %s have different job files: the job's %s", self, peer,
			parts[report->detail]);
		if (member->generation == 0) {
			member_leave(member, CLOSE_REJECTED, "%s", cause.text);
			break;
		}
		// A wrong start of one node must not end the wait of a job that was running.
		log_line(LOG_WARNING, "%s", cause.text);
		retry(member, 0, cause.text);
		break;
	case LINK_NARROW:
		member_leave(
			member, CLOSE_FAILED,
			"MTU problem: the path from node %s to node %s drops packets above %u "
			"bytes, and network.mtu is %u; lower that, or raise the MTU along the path",
			self, peer, report->detail + PORT_IP_UDP_SIZE,
			(unsigned)settings->network.mtu);
		break;
	default:
		if (report->farewell.reason == CLOSE_RETRY)
			retry(member, report->farewell.generation, report->farewell.text);
		// Only this node can tell whether its own share of the output is still there.
		else if (
			report->farewell.reason == CLOSE_FINISHED && member->run.epoch == 0 &&
			member->platform->storage != NULL)
			finished_look(member, true);
		else
			member_leave(
				member, min_u64(report->farewell.reason, CLOSE_STOPPED), "%s",
				report->farewell.text);
	}
}

struct sentence peers_obstacle(struct member *member, const struct link *link) {
	static const char *const doubts[] = {
		[DOUBT_KEY] = "its key is not the same as this node's (security.key-file)",
		[DOUBT_NO_KEY] = "only one of the two nodes has a key (security.key-file)",
		[DOUBT_TAKEN] = "it is still in a session with an earlier process of this node",
		[DOUBT_OTHER_JOB] =
			"a different job answers at its address; if that is meant to be "
			"this one, the job's name differs between the job files",
	};
	struct platform *platform = member->platform;
	struct sentence why;
	enum link_doubt doubt = link->report.doubt;
	const char *trouble =
		platform->trouble != NULL ? platform->trouble(platform, link->route.node) : NULL;
	if (link->report.verdict == LINK_OTHER_JOB)
		snprintf(why.text, sizeof(why.text), "it has a different job file");
	else if (link->report.phase != LINK_CONNECTING)
		snprintf(why.text, sizeof(why.text), "it answered, and then fell silent");
	else if (doubt == DOUBT_VERSION)
		snprintf(
			why.text, sizeof(why.text),
			"it speaks wire version %u, and this node version %u",
			link->report.peer_version, WIRE_VERSION);
	else if (doubt != DOUBT_NONE || trouble != NULL)
		snprintf(
			why.text, sizeof(why.text), "%s",
			doubt != DOUBT_NONE ? doubts[doubt] : trouble);
	else
		snprintf(
			why.text, sizeof(why.text), "no answer from %s:%u",
			ip_text(link->route.ip).text, link->route.udp);
	return why;
}

static void
tell_once(struct member *member, const struct link *link, unsigned topic, const char *verb) {
	uint8_t *told = &member->doubts_told[link->route.node];
	if ((*told & topic) == 0)
		log_line(
			topic == TOLD_WAITING ? LOG_NOTE : LOG_WARNING, "%s node %s: %s", verb,
			node_name(member, link->route.node), peers_obstacle(member, link).text);
	*told |= topic;
}

static uint64_t wait_for(struct member *member, const struct link *link) {
	const struct settings *settings = &member_job(member)->settings;
	bool recovering = member->generation > 0;
	uint64_t timeout =
		recovering ? settings->network.recovery_timeout : settings->network.connect_timeout;
	if (member->now >= member->waiting_since + timeout) {
		member_leave(
			member, CLOSE_FAILED,
			"node %s did not %s within %s (network.%s-timeout): %s",
			node_name(member, link->route.node), recovering ? "come back" : "join",
			human_duration(timeout).text, recovering ? "recovery" : "connect",
			peers_obstacle(member, link).text);
		return NEVER;
	}
	if (member->now >= member->waiting_since + WAITING_NOTICE)
		tell_once(member, link, TOLD_WAITING, "waiting for");
	if (member->now >= member->look_at) {
		member->look_at = member->now + LEDGER_LOOK_INTERVAL;
		finished_look(member, false);
	}
	return min_u64(member->look_at, member->waiting_since + timeout);
}

// Such a node never leaves generation 0, so it cannot end a job that is waiting to recover.
static uint64_t refuse(struct member *member, bool connecting) {
	uint64_t until = member->waiting_since + REFUSAL_WAIT;
	if (connecting && member->now < until)
		return until;
	member_fail(member, member->options.refusal);
	return NEVER;
}

struct silence peers_silence(const struct member *member) {
	struct silence longest = {0};
	struct link_cursor cursor = {0};
	for (const struct link *link;
	     (link = crew_next_link(member->attempt.crew, &cursor)) != NULL;) {
		uint64_t length = counter_get(&link->report.silence);
		if (length >= NOTABLE_SILENCE && length > longest.length)
			longest = (struct silence){link->route.node, length};
	}
	return longest;
}

const struct link *peers_missing(const struct member *member) {
	const struct link *missing = NULL;
	struct link_cursor cursor = {0};
	for (const struct link *link;
	     (link = crew_next_link(member->attempt.crew, &cursor)) != NULL;)
		if (link->report.phase != LINK_UP &&
		    (missing == NULL || link->report.doubt != DOUBT_NONE))
			missing = link;
	return missing;
}

uint64_t peers_watch(struct member *member) {
	const struct link *broken = NULL;
	struct link_cursor cursor = {0};
	if (member->phase >= MEMBER_LEAVING)
		return NEVER;
	for (const struct link *link;
	     (link = crew_next_link(member->attempt.crew, &cursor)) != NULL;) {
		enum link_verdict verdict = link->report.verdict;
		enum link_doubt doubt = link->report.doubt;
		// A farewell knows more than silence does.
		if (verdict != LINK_FINE && (broken == NULL || verdict == LINK_CLOSED))
			broken = link;
		if (link->report.phase != LINK_UP && doubt != DOUBT_NONE && doubt < DOUBT_TAKEN)
			tell_once(member, link, 1U << doubt, "refused");
	}
	if (member->options.probe_only)
		return NEVER;
	const struct link *missing =
		member->phase == MEMBER_CONNECTING ? peers_missing(member) : NULL;
	if (member->options.refusal != NULL)
		return refuse(member, missing != NULL && broken == NULL);
	if (broken != NULL)
		judge(member, broken);
	else if (missing != NULL)
		return wait_for(member, missing);
	else if (member->phase == MEMBER_CONNECTING)
		reports_ready(member);
	return NEVER;
}

// A link that has failed will never acknowledge; one to a different job needs time to be told so.
bool peers_all_parted(const struct member *member) {
	struct link_cursor cursor = {0};
	for (const struct link *link; member->attempt.crew != NULL &&
	     (link = crew_next_link(member->attempt.crew, &cursor)) != NULL;) {
		enum link_verdict verdict = link->report.verdict;
		if (!link->report.parted && verdict != LINK_SILENT && verdict != LINK_RESTARTED &&
		    (link->report.phase != LINK_CONNECTING || verdict == LINK_OTHER_JOB))
			return false;
	}
	return true;
}
