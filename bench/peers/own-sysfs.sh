#!/usr/bin/env bash
# own-sysfs.sh COMMAND...: runs it with a /sys that shows the current network namespace, as `ip netns
# exec` does. UCX looks there for network devices. Start it with `unshare --mount`.
mount -t sysfs sysfs /sys && exec "$@"
