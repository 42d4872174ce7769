#!/usr/bin/env bash
# Runs one workload on Flink and prints one JSON line.
#
#   FLINK_LIB      Flink 2.2's lib folder (required)
#   BENCH_WORK     where classes and scratch files go (default: flink-bench in the temp folder)
#   JAVA_OPTS      replaces the heap and GC flags
#   CHECKPOINT_MS  checkpoint interval (default: none)
#   SAVEPOINT      folder that `savepoint` creates and `restore` reads
#   COMPRESS=1     snapshot compression
#   KEY_COUNT      distinct keys (default 100000), KEY_PREFIX the text before each number (default u)
#   BIG_KEY_COUNT  the same for `big`, `savepoint` and `restore` (default 5000000)
#   FORMAT         CANONICAL (default) or NATIVE, for `savepoint`
#   NOTE_BYTES     adds a state with so many random bytes for each key
#   FROM           index of the first event (default 0; 20000000 for `restore`)
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: flink.sh WORKLOAD EVENTS PARALLELISM [hashmap|rocksdb]" >&2
  echo "WORKLOAD: stateless keyed timers window rules big savepoint restore startup, or shape:NAME from Shapes.java" >&2
  exit 2
fi
: "${FLINK_LIB:?set FLINK_LIB to the lib folder of Flink}"
here=$(cd "$(dirname "$0")" && pwd)
work=${BENCH_WORK:-${TMPDIR:-/tmp}/flink-bench}
classes=$work/classes
jars=$(printf '%s:' "$FLINK_LIB"/flink-dist-*.jar "$FLINK_LIB"/log4j-*.jar)

if [ ! "$classes/FlinkBench.class" -nt "$here/FlinkBench.java" ] || [ ! "$classes/Shapes.class" -nt "$here/Shapes.java" ]; then
  mkdir -p "$classes"
  javac -proc:none -nowarn -cp "$jars" -d "$classes" "$here/FlinkBench.java" "$here/Shapes.java" >&2
fi

case $1 in
  startup) opts= ;;
  savepoint | restore) opts="-Xmx4g -XX:+UseParallelGC" ;; # no -Xms: these report RSS
  *) opts="-Xms4g -Xmx4g -XX:+UseParallelGC" ;;
esac
main=FlinkBench
if [[ $1 == shape:* ]]; then main=Shapes; fi
scratch=$(mktemp -d "$work/run.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

start=$(date +%s%N)
# shellcheck disable=SC2086
line=$(java ${JAVA_OPTS-$opts} -Djava.io.tmpdir="$scratch" -Djava.net.preferIPv4Stack=true \
  --add-opens=java.base/java.util=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED \
  -cp "$jars$classes" $main "${1#shape:}" "$2" "$3" "${4:-hashmap}" "$scratch")
ms=$((($(date +%s%N) - start) / 1000000))
printf '%s,"processSeconds":%d.%03d}\n' "${line%\}}" $((ms / 1000)) $((ms % 1000))
