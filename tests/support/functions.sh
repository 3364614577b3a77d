# shellcheck shell=bash
# What the end-to-end tests' scripts can call.
set -eE -o pipefail
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed ($?): $BASH_COMMAND" >&2' ERR

# shellcheck source=tests/support/bench.sh
source "${BASH_SOURCE[0]%/*}/bench.sh"
# shellcheck source=tests/support/network.sh
source "${BASH_SOURCE[0]%/*}/network.sh"
# shellcheck source=tests/support/ports.sh
source "${BASH_SOURCE[0]%/*}/ports.sh"

# exits STATUS COMMAND...: fails unless the command ends with that status.
exits() {
	local wanted=$1 got=0
	shift
	"$@" || got=$?
	[ "$got" = "$wanted" ] || {
		echo "wanted status $wanted, got $got: $*" >&2
		return 1
	}
}

# exits_saying STATUS TEXT COMMAND...: as `exits`, and its stdout or stderr must hold that exact text.
exits_saying() {
	local output got=0
	output=$("${@:3}" 2>&1) || got=$?
	[[ $got = "$1" && $output = *"$2"* ]] || {
		printf '%s\n' "$output" "wanted status $1 and '$2', got $got: ${*:3}" >&2
		return 1
	}
}

# edit FILE EXPRESSION...: applies each sed expression in turn, and fails if one changes nothing.
edit() {
	local expression before
	for expression in "${@:2}"; do
		before=$(cksum <"$1")
		sed -i -e "$expression" "$1"
		[ "$(cksum <"$1")" != "$before" ] || {
			echo "'$expression' changes nothing in $1" >&2
			return 1
		}
	done
}

# eventually COMMAND...: repeats the command until it succeeds, for 20 seconds at most.
eventually() {
	local until=$((SECONDS + 20))
	while [ $SECONDS -lt $until ]; do
		"$@" >/dev/null 2>&1 && return
		sleep 0.02
	done
	"$@"
}

# says FILE PATTERN: fails, showing the file, unless a line of it matches.
says() {
	grep -qE -- "$2" "$1" || {
		echo "$1 lacks '$2':" >&2
		cat "$1" >&2
		return 1
	}
}

# memory_within AMOUNT LIMIT: says nothing under a sanitizer, whose allocator holds on to what is freed.
memory_within() {
	[ -n "${SANITIZER:-}" ] || [ "$1" -lt "$2" ]
}

# shellcheck source=tests/support/cluster.sh
source "${BASH_SOURCE[0]%/*}/cluster.sh"
