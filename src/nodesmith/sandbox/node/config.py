"""What a simulated kubelet says its configuration is: roughly what kubeadm would leave."""

from nodesmith.kube.meta import Json


def kubelet_config() -> Json:
    """Return a new copy. As at a real /configz, fields at their zero value are left out."""
    return {
        "enableServer": True,
        "staticPodPath": "/etc/kubernetes/manifests",
        "address": "0.0.0.0",
        "port": 10250,
        "tlsCertFile": "/var/lib/kubelet/pki/kubelet.crt",
        "tlsPrivateKeyFile": "/var/lib/kubelet/pki/kubelet.key",
        "rotateCertificates": True,
        "authentication": {
            "x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"},
            "webhook": {"enabled": True, "cacheTTL": "2m0s"},
            "anonymous": {"enabled": False},
        },
        "authorization": {
            "mode": "Webhook",
            "webhook": {"cacheAuthorizedTTL": "5m0s", "cacheUnauthorizedTTL": "30s"},
        },
        "eventRecordQPS": 50,
        "eventBurst": 100,
        "enableDebuggingHandlers": True,
        "healthzPort": 10248,
        "healthzBindAddress": "127.0.0.1",
        "clusterDomain": "cluster.local",
        "streamingConnectionIdleTimeout": "4h0m0s",
        "cgroupDriver": "systemd",
        "maxPods": 110,
        "podPidsLimit": -1,
        "evictionHard": {
            "imagefs.available": "15%",
            "imagefs.inodesFree": "5%",
            "memory.available": "100Mi",
            "nodefs.available": "10%",
            "nodefs.inodesFree": "5%",
        },
        "makeIPTablesUtilChains": True,
        "failSwapOn": True,
        "containerLogMaxSize": "10Mi",
        "containerLogMaxFiles": 5,
        "enableSystemLogHandler": True,
        "enableSystemLogQuery": False,
        "enableProfilingHandler": True,
        "enableDebugFlagsHandler": True,
        "seccompDefault": False,
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    }
