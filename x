#!/usr/bin/env bash
# The project's tasks. Each installs what it lacks: the system's packages with apt, the rest into a cache.
set -euo pipefail
cd "$(dirname "$0")"

task=${1:-help}
case $task in
serve | site | build | test | bench | dist | install | test-arm | test-spark | fuzz) shift ;;
*)
    cat <<'USAGE'
usage: ./x TASK
  serve       build the viewer and serve it on loopback (--port N)
  site        only the site, in dist/
  build       the site in dist/, the companion in target/release/auxscope
  test        every check
  bench       speed and memory against the peers
  dist        archives of the site and the static companion
  install     put the companion on PATH
  test-arm    run the Arm builds under QEMU
  test-spark  read the Parquet exports with Spark
  fuzz        fuzz the parsers
USAGE
    [[ $task =~ ^(help|-h|--help)$ ]] || exit 2
    exit
    ;;
esac

# shellcheck source=scripts/toolchain
source scripts/toolchain

case $task in
serve)
    scripts/site
    exec cargo run --package auxscope -- view "$@"
    ;;
build)
    scripts/site
    cargo build --release --package auxscope
    ;;
*) exec "scripts/$task" "$@" ;;
esac
