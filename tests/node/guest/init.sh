# Process 1 of the guest: a cluster of one node. /opt holds the programs, certificates and images.
PS4='\t '
set -eux
export PATH=/opt/bin:/usr/sbin:/usr/bin HOME=/root
address=10.0.0.1 pki=/opt/kubernetes/pki

mount -t cgroup2 none /sys/fs/cgroup
# One processor stands for several machines. The control plane and kube-proxy go first, and the
# runtime gets the weight that the kubelet gives the pods, so that starting one starves no other.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/system /sys/fs/cgroup/control-plane
echo 39 >/sys/fs/cgroup/system/cpu.weight
echo 1000 >/sys/fs/cgroup/control-plane/cpu.weight
echo $$ >/sys/fs/cgroup/system/cgroup.procs
mount --make-rshared /
modprobe --all virtio_console overlay br_netfilter dummy
hostname node-1
echo "127.0.0.1 localhost" >/etc/hosts
: >/etc/resolv.conf
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
echo 1 >/proc/sys/net/ipv4/ip_forward

# There is no network device, so the node's address and default route lead nowhere.
ip link set lo up
ip link add nowhere type dummy
ip address add $address/24 dev nowhere
ip link set nowhere up
ip route add default dev nowhere

# If a program ends, so does the guest, and the tests fail at once with the end of its log.
start() { { "$@" >"/var/log/$1.log" 2>&1 || tail "/var/log/$1.log"; echo b >/proc/sysrq-trigger; } & }

mkdir -p /etc/cni/net.d /run/sshd
cp /opt/bridge.conflist /etc/cni/net.d/
start containerd --config=/opt/containerd.toml

# The one way in. sshd starts anew for each connection to the serial port.
while sleep 1; do
    /usr/sbin/sshd -i -f /dev/null -h /opt/host-key -E /var/log/sshd.log -o StrictModes=no \
        -o AuthorizedKeysFile=/opt/key.pub -o LoginGraceTime=0 <>/dev/vport0p1 >&0 || true
done &

until ctr version; do sleep 1; done
ctr --namespace=k8s.io images import /opt/images.tar

echo $$ >/sys/fs/cgroup/control-plane/cgroup.procs
# The feature that is turned off needs a newer etcd, and would retry without end.
start etcd --data-dir=/run/etcd --unsafe-no-fsync
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$address \
    --service-cluster-ip-range=10.96.0.0/16 --authorization-mode=Node,RBAC \
    --token-auth-file=/opt/tokens.csv --client-ca-file=$pki/ca.crt \
    --tls-cert-file=$pki/apiserver.crt --tls-private-key-file=$pki/apiserver.key \
    --kubelet-client-certificate=$pki/apiserver-kubelet-client.crt \
    --kubelet-client-key=$pki/apiserver-kubelet-client.key \
    --kubelet-preferred-address-types=InternalIP --feature-gates=SizeBasedListCostEstimate=false \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=$pki/sa.pub --service-account-signing-key-file=$pki/sa.key
admin=--kubeconfig=/opt/kubernetes/super-admin.conf
until kubectl $admin get --raw=/readyz; do sleep 10; done
kubectl $admin create clusterrolebinding logs-and-exec --clusterrole=system:kubelet-api-admin \
    --user=kube-apiserver-kubelet-client

start kube-controller-manager $admin --leader-elect=false --secure-port=0 \
    --root-ca-file=$pki/ca.crt --service-account-private-key-file=$pki/sa.key \
    --node-monitor-grace-period=5m --controllers=deployment,replicaset,daemonset,endpointslice \
    --controllers=garbagecollector,namespace,serviceaccount,root-ca-certificate-publisher-controller \
    --controllers=nodelifecycle,taint-eviction-controller,disruption
start kube-scheduler $admin --leader-elect=false --secure-port=0
start kube-proxy $admin --cluster-cidr=10.244.0.0/24
echo $$ >/sys/fs/cgroup/system/cgroup.procs
start kubelet --kubeconfig=/opt/kubernetes/kubelet.conf --config=/opt/kubelet.yaml --node-ip=$address
wait
