#!/bin/sh
# Judges manifests in both clusters.
exec daemonguard check "$@" --policy policy.yaml \
  --cluster staging=clusters/staging.yaml --cluster prod=clusters/prod.yaml
