#!/usr/bin/env bash
# Runs the programs that `cargo xtask pack` put beside this script.
# usage: run [tests|examples|benches] [ARGS for each program]
set -uo pipefail
shopt -s nullglob
cd "$(dirname "$0")" || exit

group=${1:-tests}
arguments=("${@:2}")
case $group in
  # The ignored tests are those that are too large for the simulator.
  tests) [[ ! -v WARPKIT_SIM_ARCH ]] && nvidia-smi --list-gpus 2>/dev/null && arguments+=(--include-ignored) ;;
  benches) arguments+=(--bench) ;;
  examples) ;;
  *) echo "usage: $0 [tests|examples|benches] [ARGS for each program]" >&2; exit 2 ;;
esac

status=0
for program in "$group"/*; do
  echo "== $program"
  "$program" "${arguments[@]}" || status=1
done
exit $status
