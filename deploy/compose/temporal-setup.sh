#!/bin/sh
# Runs at every `up`, so each part leaves finished work alone.
set -eu

sql_tool() {
  temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal "$@"
}

migrate() {
  sql_tool --db "$1" setup-schema -v 0.0
  sql_tool --db "$1" update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

namespace() {
  temporal operator namespace "$@" --namespace perdure
}

case $1 in
  schema)
    migrate temporal temporal
    migrate temporal_visibility visibility
    ;;
  namespace)
    # The server opens its port before it can answer.
    for _ in $(seq 30); do
      if namespace describe >/dev/null 2>&1 || namespace create --retention 720h; then
        exit 0
      fi
      sleep 2
    done
    exit 1
    ;;
esac
