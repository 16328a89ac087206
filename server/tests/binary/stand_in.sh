#!/bin/sh
# Stands in for the reference compiler, and for the server executables that it builds.
#
# It knows one entry point, which takes an array and gives 12. Words in the program's text make it do something else.
# With STAND_IN_VERSION=0.27.1 it speaks the newer protocol.

version=${STAND_IN_VERSION:-0.25.32}
[ "$version" = 0.25.32 ] && outputs=outputs || outputs=output

compile() {
  for source; do :; done
  if grep -q rejected "$source"; then
    printf 'Error at %s:5:3-10:\nUnknown name "sum"\nIf you find this error message confusing, say so.\n' "$source" >&2
    exit 1
  fi
  case $1 in
    dev) cat "$source" ;;
    multicore | opencl) cp "$0" "$5" && { echo "$1" && cat "$source" && cat ./*/*.fut 2>/dev/null; true; } >"$5.c" ;;
    *) echo "program.c:1:10: fatal error: $1.h: No such file or directory" >&2 && exit 2 ;;
  esac
}

says() { grep -q -e "$1" "$0.c"; }

call() {
  says hangs && echo $$ >"$STAND_IN_PID" && exec sleep 600
  if says 'out of bounds'; then
    printf '%%%%%% FAILURE\nError: Index [7] out of bounds.\n\nBacktrace:\n-> #0  main.fut:5:12-24\n'
    return
  fi
  case $arguments in *--log*)
    echo "Allocating 1048576 bytes for mem_1 in space 'device' (currently allocated: 0 bytes)."
    echo "Received block of 1048576 bytes; now allocated: 1048576 bytes."
    printf 'Event: main.segred_1\n  at: main.fut:5:3-25\n'
  esac
  # A program that says `takes N` takes so many microseconds, unless it is sequential or tuned.
  micros=$(sed -n 's/.*takes \([0-9]*\).*/\1/p' "$0.c" | tail -n 1)
  says '#\[sequential\]' && micros=100
  case $arguments in *--param=main.suff_outer_par_0=4*) micros=500 ;; esac
  echo "runtime: ${micros:-2000}"
}

# For an entry point from (i32, *[]i32) to (i32, i32).
serve_pair() {
  case "$command $first $rest" in
    inputs*) echo '*(i32, []i32)' ;;
    "$outputs "*) if [ "$outputs" = output ]; then echo '(i32, i32)'; else printf 'i32\ni32\n'; fi ;;
    'fields "(i32, []i32)"') printf '0 i32\n1 []i32\n' ;;
    'fields "(i32, i32)"') printf '0 i32\n1 i32\n' ;;
    new* | project*) ;;
    *) false ;;
  esac
}

serve() {
  arguments=$*
  case $arguments in *--print-params*) echo "main.suff_outer_par_0 (threshold)" && exit ;; esac
  says ^opencl && echo "Using device: ${STAND_IN_DEVICE:-pthread-test}" >&2
  while echo '%%% OK' && read -r command first rest; do
    says pair && echo "$command $first $rest" >>"$STAND_IN_LOG" && serve_pair && continue
    case $command in
      inputs) echo '[]i32' ;;
      "$outputs") if says '(+ 1)'; then echo '[]i32'; else echo i32; fi ;;
      store) if says '(+ 1)'; then echo '[2, 3]'; elif says miscomputed; then echo 13; else echo 12; fi >"$first" ;;
      call) call ;;
      report) echo '{"memory": {"device": 2097152}, "events": [
        {"name": "main.segred_1", "provenance": "main.fut:5:3-25", "duration": 375}]}' ;;
      restore | free | pause_profiling | unpause_profiling) ;;
      *) echo "Unknown command: $command" >&2 && exit 1 ;;
    esac
  done
}

case $0 in
  */program) serve "$@" ;;
  *) if [ "$1" = --version ]; then echo "Futhark $version."; else compile "$@"; fi ;;
esac
