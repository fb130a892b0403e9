#!/bin/sh
# usage: link_or_run_fails.sh PROGRAM PATTERN LINK_COMMAND...
# Succeeds if linking PROGRAM, or else running it, fails with a message that holds PATTERN.
program=$1 pattern=$2
shift 2
if output=$("$@" -o "$program" 2>&1 && timeout 120 "$program" 2>&1); then
  echo "the program linked and ran"
  exit 1
fi
echo "$output"
echo "$output" | grep -q "$pattern"
