// A diagnosis in words.
#pragma once

#include <jansson.h>

// "slow-stage at total[3] on node b". It holds users' text, unescaped.
struct headline {
	char text[512];
} finding_headline(const json_t *finding);
