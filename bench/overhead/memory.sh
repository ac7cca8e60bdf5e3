#!/usr/bin/env sh
# Usage: memory.sh always|never SERVICE [NAME=VALUE...]
# Runs in the ARM64 virtual machine. It sets the kernel's use of transparent huge pages, loads the service with those
# variables, and prints its resident kilobytes.
set -eu
echo "$1" >/sys/kernel/mm/transparent_hugepage/enabled
service=$2
shift 2
cd "$(mktemp -d)" # the service watches its directory
env "$@" "$service" >address &
until grep -q http address; do sleep 1; done
for _ in $(seq 300); do wget -q -O /dev/null "$(cat address)/orders"; done
sed -n 's/^VmRSS:\s*\([0-9]*\).*/\1/p' "/proc/$!/status"
kill "$!"
