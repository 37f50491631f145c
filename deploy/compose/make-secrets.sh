#!/bin/sh
# Makes each password and token once, and gives each service those that it needs, in a volume of its own.
set -eu
cd /secrets

share() { # FILE [COPY...]
  [ -s "$1" ] || { head -c 24 /dev/urandom | od -An -tx1 | tr -d ' \n' && echo; } >"$1"
  first=$1
  shift
  for copy; do cat "$first" >"$copy"; done
}

share redis/aggregator aggregator/redis-password
share redis/site-local agent/redis-password
share postgres/password aggregator/db-password
share aggregator/token
share aggregator/read-token prometheus/aggregator
share agent/read-token prometheus/agent
share trainer/read-token prometheus/trainer
share grafana/password

for site in ${SITES:-}; do
  case $site in default | aggregator | [.-]* | *[!A-Za-z0-9_.-]*)
    echo "SITES: a site cannot be named $site. Use letters, digits, dots, dashes and underscores." >&2 && exit 1 ;;
  esac
  share "redis/site-$site"
done
# A site that is no longer named loses its password.
for file in redis/site-*; do
  case " local ${SITES:-} " in *" ${file#redis/site-} "*) ;; *) rm "$file" ;; esac
done

rm -f redis/tls.crt redis/tls.key
if [ -d /certs ]; then
  cat /certs/cert.pem >redis/tls.crt
  cat /certs/key.pem >redis/tls.key
fi
