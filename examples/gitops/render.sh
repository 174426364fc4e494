#!/bin/sh
# Prints what the clusters are synced to.
set -e
helm template log-shipper charts/log-shipper --namespace logging --values values/log-shipper.yaml
echo ---
kubectl kustomize apps/node-exporter/overlays/platform
echo ---
cat pools/batch.yaml
