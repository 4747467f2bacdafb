apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "@RUN@/pki/ca.crt"}}
cgroupDriver: cgroupfs
cgroupRoot: "/@CGROUP@"
failSwapOn: false
maxPods: 250
resolvConf: ""
clusterDNS: ["@NODE_IP@"]
clusterDomain: cluster.local
volumePluginDir: /run/flex-volumes
# A full host disk must not evict pods, or delete images that no registry could bring back.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
