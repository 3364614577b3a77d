#!/usr/bin/env bash
# suite.sh address|thread [CRITERION OPTION]...: runs the tests of build-address or build-thread.
# Every process writes its reports to one folder, and any report fails the run, whatever became of
# that process's status and output.
set -euo pipefail
cd "$(dirname "$0")/../.."
kind=$1
shift

# Some tests run as another user.
folder=$(mktemp -d /tmp/weir-sanitize-XXXXXX)
trap 'rm -rf "$folder"' EXIT
chmod 1777 "$folder"
install -m 644 "tests/sanitize/$kind.supp" "$folder/suppressions"

export SANITIZER=$kind
common=log_path=$folder/report:log_exe_name=1
# A cancelled thread leaves its stack poisoned, which trips the removal of its signal stack.
export ASAN_OPTIONS=$common:use_sigaltstack=0:detect_stack_use_after_return=1:handle_abort=1:${ASAN_OPTIONS:-}
export LSAN_OPTIONS=suppressions=$folder/suppressions:print_suppressions=0
export UBSAN_OPTIONS=$common:print_stacktrace=1
export TSAN_OPTIONS=$common:suppressions=$folder/suppressions:atexit_sleep_ms=0:${TSAN_OPTIONS:-}
# For the programs that tests build on the library.
export CC="clang -fsanitize=${kind/address/address,undefined}"
export CXX=${CC/clang/clang++}
# The servers that `./run test` has unpacked.
PATH=$PATH:$PWD/build:$PWD/build/seaweedfs/bin

# The simulator has one thread, and the peers' threads are ZeroMQ's. A filter among the arguments
# takes the place of this one.
[ "$kind" = address ] || set -- --filter '!(barrier|chaos|combine|compare|flow|link|planted|verify|windows)/*' "$@"

status=0
[ "$kind" != address ] || "build-$kind/tests/transport/transport-tests" --jobs 1 "$@" || status=$?
"build-$kind/tests/weir-tests" --jobs 1 "$@" || status=$?
# A fork of a test has lost Criterion's threads, which LeakSanitizer remarks on before it checks.
mapfile -t reports < <(grep -rlv --include 'report.*' 'was not suspended' "$folder")
[ ${#reports[@]} = 0 ] || {
	tail -v -n +1 "${reports[@]}" >&2
	echo "${#reports[@]} processes made sanitizer reports" >&2
	exit 1
}
exit $status
