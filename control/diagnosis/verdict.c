#include "control/diagnosis/verdict.h"

#include "control/base/json.h"
#include "control/diagnosis/diagnosis.h"

#define SHARE_DIVISOR 4 // a finding must have stood for a quarter of the time

static json_t *standing_of(struct verdict *verdict, const json_t *finding) {
	for (size_t i = 0; i < json_array_size(verdict->standings); i++) {
		json_t *standing = json_array_get(verdict->standings, i);
		if (findings_alike(json_object_get(standing, "finding"), finding))
			return standing;
	}
	if (verdict->standings == NULL)
		verdict->standings = json_array();
	json_t *standing = json_object();
	return json_array_append_new(verdict->standings, standing) == 0 ? standing : NULL;
}

void verdict_hear(struct verdict *verdict, const json_t *diagnosis, uint64_t time) {
	const json_t *findings = json_object_get(diagnosis, "findings");
	if (true_at(diagnosis, "settled") || json_array_size(findings) > 0)
		verdict->time += time;
	for (size_t i = 0; i < json_array_size(findings); i++) {
		json_t *standing = standing_of(verdict, json_array_get(findings, i));
		json_object_set(standing, "finding", json_array_get(findings, i));
		add_integer(standing, "time", time);
		add_integer(standing, "time_first", i == 0 ? time : 0);
	}
}

json_t *verdict_findings(const struct verdict *verdict) {
	json_t *findings = json_array();
	uint64_t longest = 0;
	for (size_t i = 0; i < json_array_size(verdict->standings); i++) {
		const json_t *standing = json_array_get(verdict->standings, i);
		if (integer_at(standing, "time") < verdict->time / SHARE_DIVISOR)
			continue;
		bool leads = integer_at(standing, "time_first") > longest;
		longest = max_u64(longest, integer_at(standing, "time_first"));
		json_array_insert(
			findings, leads ? 0 : json_array_size(findings),
			json_object_get(standing, "finding"));
	}
	return findings;
}

void verdict_free(struct verdict *verdict) {
	json_decref(verdict->standings);
}
