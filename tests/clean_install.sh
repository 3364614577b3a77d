#!/usr/bin/env bash
# Proves that weir installs with nothing but what it names: once from the package and once from a
# clone of the committed tree, each in a fresh Debian root. Needs root, and takes some minutes.
#
#   tests/clean_install.sh [BOOTSTRAPPED_ROOT]
set -euo pipefail
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

# inside ROOT SCRIPT: the mounts, and whatever the script starts, end with it.
inside() {
	# shellcheck disable=SC2016
	unshare --mount --pid --fork bash -ec '
		mount -t proc proc "$0/proc"
		mount --rbind /sys "$0/sys"
		mount --rbind /dev "$0/dev"
		exec chroot "$0" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root \
			DEBIAN_FRONTEND=noninteractive ${http_proxy:+"http_proxy=$http_proxy"} \
			bash -exc "$1"' "$work/$1" "$2"
}

# use ROOT PREFIX
use() {
	inside "$1" "cd /tmp
		weir run $2/share/weir/demo.yaml
		cc $2/share/weir/examples/threads.c -o threads \$(pkg-config --cflags --libs weir)
		./threads"
}

if [ $# -gt 0 ]; then
	cp -a "$1" "$work/clone"
else
	# shellcheck disable=SC2016
	read -r suite mirror < <(apt-get indextargets --format '$(CODENAME) $(REPO_URI)' 'Label: Debian')
	debootstrap --variant=minbase "$suite" "$work/clone" "$mirror"
fi
apt-config dump Acquire::http::Proxy >"$work/clone/etc/apt/apt.conf.d/proxy"
cp -a "$work/clone" "$work/package"

git clone -q "file://$source" "$work/clone/weir"
for command in demo install package; do
	inside clone "/weir/run $command"
done
mv "$work"/clone/weir/build/weir_*.deb "$work/package"
rm -rf "$work/clone/weir"
use clone /usr/local

inside package 'apt-get update -qq
	apt-get install -y -qq --no-install-recommends /weir_*.deb gcc libc6-dev pkgconf >/dev/null'
use package /usr
echo "weir installs cleanly, from a clone and from the package"
