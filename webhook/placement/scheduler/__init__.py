"""Why a pod that the controller creates cannot run: admission, the scheduler, the kubelet."""
