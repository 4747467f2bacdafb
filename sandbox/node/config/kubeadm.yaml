apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "@NODE_IP@"}
nodeRegistration: {name: lab, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: "v@KUBERNETES@"
certificatesDir: "@RUN@/pki"
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: "@SERVICE_CIDR@"}
