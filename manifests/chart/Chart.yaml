apiVersion: v2
name: daemonguard
description: An admission webhook that knows which nodes a DaemonSet will run on
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
