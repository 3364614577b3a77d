// Words a finding for the terminal.
#pragma once

#include "control/diagnosis/findings.h"

// From a finding's JSON, such as "slow-stage at total[3] on node b". Names in it are not escaped.
struct phrase finding_headline(const json_t *finding);
