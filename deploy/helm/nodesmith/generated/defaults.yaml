# Generated from the code by `make format`.
areas: [machines, tuning, devices, compliance, optimize, fleet]
settings:
  apiVersion: nodesmith.dev/v1alpha1
  kind: Settings
  image: localhost/nodesmith:0.2.2
  log: {level: info, format: auto}
  leaderElection: {duration: 15s, renewDeadline: 10s, retryPeriod: 2s, enabled: true}
  listenAddress: ''
  health: {port: 8081}
  metrics: {port: 10258, tls: null}
  machines:
    namespace: ''
    secretNamespaces: []
    targetKubeconfig: ''
    targetTokenSecret: ''
    workers: 20
    creationTimeout: 20m0s
    healthTimeout: 10m0s
    drainTimeout: 2h0m0s
    inPlaceUpdateTimeout: 20m0s
    preserveTimeout: 96h0m0s
    maxEvictRetries: 360
    nodeConditions: [KernelDeadlock, ReadonlyFilesystem, DiskPressure, NetworkUnavailable]
    resourceExhaustedRetry: 10m0s
    evictRetryInterval: 20s
    volumeDetachTimeout: 2m0s
    volumeReattachTimeout: 1m30s
    bootstrapTokenGroups: []
    holdAutoscalerInRollouts: true
    safetyUp: 2
    safetyDown: 1
    overshootPeriod: 1m0s
    orphanPeriod: 15m0s
    orphanGrace: 30m0s
    apiCheckPeriod: 1m0s
    apiCheckTimeout: 30s
  tuning:
    namespace: openshift-cluster-node-tuning-operator
    stock: true
    image: ''
    releaseVersion: 0.2.2
    resyncPeriod: 10m0s
    workers: 8
    stockFolders: [/usr/lib/tuned/profiles, /usr/lib/tuned]
    reboots:
      enabled: false
      nodeSelector: {}
      drainTimeout: 30m0s
      rebootTimeout: 20m0s
      retryInterval: 10m0s
    hosted: {enabled: false, namespace: openshift-cluster-node-tuning-operator, kubeconfig: '', tokenSecret: ''}
  devices:
    namespace: dra-driver-sriov
    image: ''
    nodeSelector: {}
    mode: STANDALONE
    interfacePrefix: vfnet
    deviceMetadata: false
    kubeletDirectory: /var/lib/kubelet
    cniDirectory: /opt/cni/bin
    healthPort: 0
    vfs: {policyNamespace: '', drainTimeout: 30m0s, changeTimeout: 10m0s, retryInterval: 10m0s}
  compliance:
    namespace: openshift-compliance
    image: ''
    contentImage: ''
    exemptNamespaces: []
    maxScanners: 50
    phaseTimeout: 15m0s
  optimize:
    namespace: turbo
    prometheus: {url: '', tokenFile: '', caFile: ''}
    usage:
      source: auto
      interval: 1m0s
      kubelet: {direct: false, port: 0, caFile: '', concurrency: 10, timeout: 30s}
      check: {timeout: 0s, concurrency: 10}
      step: 5m0s
      backfill: 192h0m0s
      labels: {}
      replicas: all
      throttling: true
      checkpointInterval: 30m0s
      retention: 2160h0m0s
      keepDeleted: 24h0m0s
    detectors:
      systemNamespaces: [kube-.*, openshift-.*, cattle.*]
      daemonNamespaces: []
      daemonPods: []
      unownedNamespaces: []
      unownedWorkloads: []
      protectedNodes: []
      protectedNodeLabels: {}
    sizing: {interval: 10m0s, minimumHistory: 24h0m0s, coolDown: 1h0m0s, otherKinds: Recommend, forceRollouts: false, liftQuotas: true, exceedQuotas: false}
    slo:
      interval: 30s
      stabilization: 5m0s
      coolDown: 2m0s
      queries: {}
    consolidation:
      mode: Recommend
      interval: 10m0s
      coolDown: 10m0s
      minPoolSize: 1
      maxPoolSize: 1000
      protectedRoles: [master, control-plane]
      poolNamespace: ''
    moves:
      withVolumes: false
      liftQuotas: true
      sccs: ['*']
      createSccAccounts: true
      deleteSccAccountsAtExit: false
      collectInterval: 10m0s
      repairKubeturbo: false
    actions: {timeout: 10m0s, settle: 10s, patience: 2m0s, concurrency: 5, liftQuotas: true, keepFinished: 24h0m0s}
    git:
      enabled: true
      commitMode: direct
      secretNamespace: ''
      secretName: ''
      username: ''
      email: ''
      secretNamespaces: []
      hosts: []
      forges: {}
      caFile: ''
      pollInterval: 20s
      reviewTimeout: 168h0m0s
