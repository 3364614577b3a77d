# shellcheck shell=bash
# bash call.sh SCRIPT FUNCTION [ARGUMENT...]: calls a function of a test script, which ends at the
# first command that fails. That does not apply to a command after `!`, before `&&` or `||`, in a
# condition or inside `$(...)`: use `exits`, and give each check a line of its own.

# shellcheck source=tests/support/functions.sh
source "${BASH_SOURCE[0]%/*}/functions.sh"
# shellcheck source=/dev/null
source "$1"
[ "$(type -t "$2")" = function ] || {
	echo "$1 has no function $2" >&2
	exit 127
}
"${@:2}"
