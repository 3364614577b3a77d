// The input of fuzz_streams. The low four bits of a step's choices are its action, the next one is
// set for the first node, and two more pick one of that node's streams. Only a forged packet's
// bytes follow their step. For the other actions, the step's size stands for a time or a message's
// size.
#pragma once

#include "tests/fuzz/pair.h"

enum action {
	FORGE_CONTROL,
	FORGE_DATA,
	RUN,
	RUN_APART,
	RECEIVE,
	SEND,
	OPEN,
	ACCEPT,
	LEND,
	RESERVE_OR_COMMIT,
	SEND_EVENT,
	FINISH,
	KEEP,
	CANCEL,
	CLOSE_INCOMING,
	CLOSE_OUTGOING,
	ACTIONS
};
