# nodesmith's profile for plain Kubernetes. docs/compliance-cel.md describes this format.
#
# A rule passes when its list of `offenders` is empty. It inherits the inputs of the definitions
# that it names.

variables:
- name: exempt-namespaces
  id: exempt_namespaces
  title: Namespaces whose pods and ServiceAccounts are not checked
  description: Separated by commas. A value that you set replaces this whole list.
  # The operator adds its own.
  value: kube-system

- name: trusted-subjects
  id: trusted_subjects
  title: Users, groups and ServiceAccounts whose permissions are not checked
  description: >-
    User/NAME, Group/NAME or ServiceAccount/NAMESPACE/NAME, separated by commas. A value that you
    set replaces this whole list.
  value: >-
    Group/system:masters, Group/kubeadm:cluster-admins, User/system:kube-controller-manager,
    User/system:kube-scheduler

definitions:
- name: exempt
  expression: exempt_namespaces.split(',').map(name, name.trim())

- name: trusted
  expression: trusted_subjects.split(',').map(name, name.trim())

# Kubernetes makes the two that are named here for its own records, not for workloads.
- name: tenantNamespaces
  inputs:
  - {name: allNamespaces, kubernetesInputSpec: {apiVersion: v1, resource: namespaces}}
  expression: |
    allNamespaces.items.filter(n,
      !(n.metadata.name in exempt + ['kube-public', 'kube-node-lease']))

- name: workloads
  inputs:
  - {name: allPods, kubernetesInputSpec: {apiVersion: v1, resource: pods}}
  expression: |
    allPods.items.map(p, !(p.metadata.namespace in exempt), {
      'name': p.metadata.namespace + '/' + p.metadata.name,
      'namespace': p.metadata.namespace,
      'spec': p.spec
    })

- name: everyContainer
  expression: |
    workloads.map(w,
      (w.spec.containers
        + w.spec.?initContainers.orValue([])
        + w.spec.?ephemeralContainers.orValue([])
      ).map(c, {
        'name': w.name + ', container ' + c.name,
        'spec': c,
        'pod': w.spec,
        'own': c.?securityContext.orValue({}),
        'inherited': w.spec.?securityContext.orValue({})
      })
    ).flatten()

# The API refuses Linux's security settings in a Windows pod.
- name: linuxContainers
  expression: everyContainer.filter(c, c.pod.?os.?name.orValue('linux') == 'linux')

- name: roleByName
  inputs:
  - name: allRoles
    kubernetesInputSpec: {apiVersion: &rbac rbac.authorization.k8s.io/v1, resource: roles}
  - name: allClusterRoles
    kubernetesInputSpec: {apiVersion: *rbac, resource: clusterroles}
  expression: byName(allRoles.items + allClusterRoles.items)

# One for each subject of each binding. `namespace` is empty for a ClusterRoleBinding.
- name: memberships
  inputs:
  - name: allRoleBindings
    kubernetesInputSpec: {apiVersion: *rbac, resource: rolebindings}
  - name: allClusterRoleBindings
    kubernetesInputSpec: {apiVersion: *rbac, resource: clusterrolebindings}
  expression: |
    (allClusterRoleBindings.items + allRoleBindings.items).map(b,
      cel.bind(place, b.metadata.?namespace.orValue(''),
        b.?subjects.orValue([]).map(s,
          cel.bind(home, s.kind == 'ServiceAccount' ? s.?namespace.orValue(place) : '', {
            'binding': (place == '' ? 'ClusterRoleBinding/' : 'RoleBinding/' + place + '/')
              + b.metadata.name,
            'namespace': place,
            'role': (b.roleRef.kind == 'Role' ? place + '/' : '') + b.roleRef.name,
            'subject': s.kind + '/' + (home == '' ? '' : home + '/') + s.name,
            'isExempt': home != '' && home in exempt
          })))
    ).flatten()

- name: grants
  expression: |
    memberships.map(m, !m.isExempt && !(m.subject in trusted),
      cel.bind(given, roleByName[?m.role].?rules.orValue(null), {
        'name': m.subject + ', through ' + m.binding,
        'subject': m.subject,
        'namespace': m.namespace,
        'role': m.role,
        'rules': given == null ? dyn([]) : given
      }))

- name: clusterGrants
  expression: grants.filter(g, g.namespace == '')

# A team may administer its own namespace. An exempt one holds the keys to the whole cluster.
- name: wideGrants
  expression: grants.filter(g, g.namespace == '' || g.namespace in exempt)

- name: changing
  expression: "['create', 'update', 'patch']"

- name: netPolicies
  inputs:
  - name: allNetworkPolicies
    kubernetesInputSpec: {apiVersion: networking.k8s.io/v1, resource: networkpolicies}
  expression: allNetworkPolicies.items.filter(p, !(p.metadata.namespace in exempt))

- name: blanketPolicies
  expression: |
    netPolicies.filter(p,
      size(p.spec.?podSelector.?matchLabels.orValue({})) == 0
      && size(p.spec.?podSelector.?matchExpressions.orValue([])) == 0)

- name: kubelets
  inputs:
  - {name: allKubelets, kubernetesInputSpec: {apiVersion: v1, resource: nodes/proxy/configz}}
  expression: "allKubelets.items.map(k, {'name': k.metadata.name, 'config': k.kubeletconfig})"

rules:

# Access

- name: rbac-cluster-admin
  title: Only trusted subjects hold cluster-admin
  severity: high
  controls: {&cis CIS-Kubernetes-1.12: [5.1.1]}
  rationale: One leaked credential with this role is the loss of the whole cluster.
  instructions: Bind a narrower role, or add the subject to the trusted subjects.
  offenders: wideGrants.map(g, g.role == 'cluster-admin', g.name)

- name: rbac-secrets
  title: Nobody reads Secrets across the cluster
  severity: high
  controls: {*cis : [5.1.2]}
  rationale: Secrets hold other identities' tokens, and a list or a watch returns their content too.
  instructions: Use RoleBindings in the namespaces that need it, or name the Secrets in resourceNames.
  offenders: wideGrants.map(g, allows(g.rules, '', ['secrets'], ['get', 'list', 'watch']), g.name)

- name: rbac-wildcards
  title: Bound roles have no wildcards
  severity: medium
  controls: {*cis : [5.1.3]}
  rationale: A wildcard also grants whatever a later release or a new CRD adds.
  instructions: Spell out the role's apiGroups, resources and verbs.
  offenders: |
    grants.map(g,
      g.rules.exists(r, ['apiGroups', 'resources', 'verbs'].exists(f, '*' in r[?f].orValue([]))),
      g.name)

- name: rbac-create-pods
  title: Nobody starts pods across the cluster
  severity: high
  controls: {*cis : [5.1.4]}
  rationale: >-
    Whoever starts a pod, directly or through a controller, can use every ServiceAccount and Secret
    of its namespace.
  instructions: Grant it with RoleBindings, in the subject's own namespaces.
  offenders: |
    wideGrants.map(g,
      allows(g.rules, '', ['pods'], ['create'])
      || allows(g.rules, '', ['replicationcontrollers'], changing)
      || allows(g.rules, 'apps',
           ['deployments', 'daemonsets', 'statefulsets', 'replicasets'], changing)
      || allows(g.rules, 'batch', ['jobs', 'cronjobs'], changing),
      g.name)

- name: rbac-exec
  title: Nobody enters containers across the cluster
  severity: high
  rationale: A shell in a container has that container's credentials and privileges.
  instructions: Grant pods/exec, pods/attach and pods/ephemeralcontainers one namespace at a time.
  offenders: |
    wideGrants.map(g,
      allows(g.rules, '', ['pods/exec', 'pods/attach'], ['get', 'create'])
      || allows(g.rules, '', ['pods/ephemeralcontainers'], changing),
      g.name)

- name: rbac-default-account
  title: No role is bound to a default ServiceAccount
  severity: medium
  controls: {*cis : [5.1.5]}
  rationale: Every pod that names no account gets those permissions.
  instructions: Make a ServiceAccount for the workload, and bind the role to that.
  offenders: grants.map(g, g.subject.matches('^ServiceAccount/.*/default$'), g.name)

- name: rbac-default-token
  title: Pods do not mount the default ServiceAccount's token
  severity: low
  controls: {*cis : [5.1.5, 5.1.6]}
  rationale: A pod that never calls the API gains nothing from a token, but an intruder does.
  instructions: >-
    Set automountServiceAccountToken to false on the default ServiceAccount, and recreate the pods.
  offenders: |
    workloads.map(w,
      w.spec.?serviceAccountName.orValue('default') == 'default'
      && w.spec.?volumes.orValue([]).exists(v,
           v.?projected.?sources.orValue([]).exists(s,
             has(s.serviceAccountToken) && !has(s.serviceAccountToken.audience))),
      w.name)

- name: rbac-escalation
  title: Nobody may bind, escalate or impersonate without limit
  severity: high
  controls: {*cis : [5.1.8]}
  rationale: Each of these verbs lets its holder take permissions that were never given.
  instructions: Remove the verb, or limit it with resourceNames.
  offenders: |
    grants.map(g,
      allows(g.rules, 'rbac.authorization.k8s.io', ['roles', 'clusterroles'], ['bind', 'escalate']),
      g.name)
    + wideGrants.map(g,
      allows(g.rules, '', ['users', 'groups', 'serviceaccounts'], ['impersonate']), g.name)

- name: rbac-persistent-volumes
  title: Nobody creates PersistentVolumes
  severity: medium
  controls: {*cis : [5.1.9]}
  rationale: A PersistentVolume can point at any path on a node, unseen by Pod Security Admission.
  instructions: Leave it to storage provisioners, and add those to the trusted subjects.
  offenders: clusterGrants.map(g, allows(g.rules, '', ['persistentvolumes'], ['create']), g.name)

- name: rbac-node-proxy
  title: Nobody reaches kubelets through the node proxy
  severity: high
  controls: {*cis : [5.1.10]}
  rationale: The kubelet's API runs commands in any container, and admission control never sees it.
  instructions: For monitoring, grant nodes/metrics or nodes/stats instead.
  offenders: clusterGrants.map(g, allows(g.rules, '', ['nodes/proxy'], ['get', 'create']), g.name)

- name: rbac-certificate-approval
  title: Nobody approves certificate requests
  severity: high
  controls: {*cis : [5.1.11]}
  rationale: An approved request can be a client certificate for another user, and is never revoked.
  instructions: Remove the permission, or add the approving controller to the trusted subjects.
  offenders: |
    clusterGrants.map(g,
      allows(g.rules, 'certificates.k8s.io', ['certificatesigningrequests/approval'], changing),
      g.name)

- name: rbac-webhooks
  title: Nobody changes admission webhooks
  severity: high
  controls: {*cis : [5.1.12]}
  rationale: A new webhook sees or rewrites every object, and a deleted one stops enforcing policy.
  instructions: Limit the role to the subject's own configuration with resourceNames.
  offenders: |
    clusterGrants.map(g,
      allows(g.rules, 'admissionregistration.k8s.io',
        ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
        changing + ['delete', 'deletecollection']),
      g.name)

- name: rbac-token-requests
  title: Nobody issues ServiceAccount tokens across the cluster
  severity: high
  controls: {*cis : [5.1.13]}
  rationale: Whoever can request an account's token can act as that account.
  instructions: Name the accounts in resourceNames, in a Role of their namespace.
  offenders: wideGrants.map(g, allows(g.rules, '', ['serviceaccounts/token'], ['create']), g.name)

- name: rbac-anonymous
  title: Anonymous requests get only Kubernetes' public information
  severity: high
  rationale: Anybody who can reach the API server has these permissions.
  instructions: Remove system:anonymous and system:unauthenticated from the binding.
  offenders: |
    grants.map(g,
      g.subject in ['User/system:anonymous', 'Group/system:unauthenticated']
      && !(g.role in [
        'system:public-info-viewer', 'kube-public/kubeadm:bootstrap-signer-clusterinfo']),
      g.name)

- name: rbac-everyone
  title: Roles that everybody holds change nothing
  severity: high
  rationale: >-
    Every pod is in these groups, and on some clouds so is every customer of the identity provider.
  instructions: Bind the role to the users or accounts that need it.
  offenders: |
    grants.map(g,
      g.subject in ['Group/system:authenticated', 'Group/system:serviceaccounts']
      && g.rules.exists(r,
           r.verbs.exists(v, !(v in ['get', 'list', 'watch']))
           && r.?resources.orValue([]).exists(kind, !kind.startsWith('selfsubject'))),
      g.name)

# Pods

- name: pod-admission
  title: Namespaces enforce a Pod Security Standard
  severity: medium
  controls: {*cis : [5.2.1]}
  rationale: Without admission control, whoever may create a pod may take over its node.
  instructions: >-
    Label the namespace pod-security.kubernetes.io/enforce=baseline or restricted. Disable this
    rule if a policy engine or the API server's own default does that job.
  offenders: |
    tenantNamespaces.map(n,
      !(n.metadata.?labels[?'pod-security.kubernetes.io/enforce'].orValue('')
        in ['baseline', 'restricted']),
      n.metadata.name)

- name: pod-privileged
  title: No container is privileged
  severity: high
  controls: {*cis : [5.2.2]}
  rationale: A privileged container has the node's devices and every capability. It is root there.
  instructions: Remove securityContext.privileged, and add only the capabilities that it needs.
  offenders: everyContainer.map(c, c.own.?privileged.orValue(false), c.name)

- name: pod-host-pid
  title: No pod shares the node's processes
  severity: high
  controls: {*cis : [5.2.3]}
  rationale: It sees every process on the node, and may read their environments or signal them.
  instructions: Remove hostPID from the pod.
  offenders: workloads.map(w, w.spec.?hostPID.orValue(false), w.name)

- name: pod-host-ipc
  title: No pod shares the node's IPC
  severity: medium
  controls: {*cis : [5.2.4]}
  rationale: It can read and write the shared memory of the node's own services.
  instructions: Remove hostIPC from the pod.
  offenders: workloads.map(w, w.spec.?hostIPC.orValue(false), w.name)

- name: pod-host-network
  title: No pod shares the node's network
  severity: high
  controls: {*cis : [5.2.5]}
  rationale: It reaches what listens on the node's loopback, and escapes NetworkPolicies.
  instructions: Remove hostNetwork from the pod, and expose it with a Service.
  offenders: workloads.map(w, w.spec.?hostNetwork.orValue(false), w.name)

- name: pod-privilege-escalation
  title: Containers cannot gain privileges
  severity: medium
  controls: {*cis : [5.2.6]}
  rationale: Unless that is turned off, a setuid program in the image makes any user root.
  instructions: Set securityContext.allowPrivilegeEscalation to false in each container.
  offenders: linuxContainers.map(c, c.own.?allowPrivilegeEscalation.orValue(true), c.name)

- name: pod-root
  title: Containers do not run as root
  severity: medium
  controls: {*cis : [5.2.7]}
  rationale: Root in a container is root on the node, should it ever get out.
  instructions: Set runAsNonRoot to true or runAsUser above 0, or set hostUsers to false.
  offenders: |
    linuxContainers.map(c,
      c.pod.?hostUsers.orValue(true)
      && c.own.?runAsUser.or(c.inherited.?runAsUser).optMap(user, user == 0).orValue(
           !c.own.?runAsNonRoot.or(c.inherited.?runAsNonRoot).orValue(false)),
      c.name)

- name: pod-net-raw
  title: Containers drop NET_RAW
  severity: medium
  controls: {*cis : [5.2.8]}
  rationale: Most runtimes grant raw sockets by default, and those can forge a neighbour's traffic.
  instructions: Put ALL in securityContext.capabilities.drop, and do not add NET_RAW back.
  offenders: |
    cel.bind(raw, ['ALL', 'NET_RAW'],
      linuxContainers.map(c,
        !c.own.?capabilities.?drop.orValue([]).exists(name, name in raw)
        || c.own.?capabilities.?add.orValue([]).exists(name, name in raw),
        c.name))

- name: pod-capabilities
  title: Containers add no capability but NET_BIND_SERVICE
  severity: medium
  controls: {*cis : [5.2.9]}
  rationale: Each capability is a piece of root, and several are enough to leave the container.
  instructions: Remove the others from securityContext.capabilities.add.
  offenders: |
    linuxContainers.map(c,
      c.own.?capabilities.?add.orValue([]).exists(name, name != 'NET_BIND_SERVICE'), c.name)

- name: pod-host-process
  title: No Windows container is a host process
  severity: high
  controls: {*cis : [5.2.10]}
  rationale: Such a container runs directly on its node, with no isolation.
  instructions: Remove securityContext.windowsOptions.hostProcess.
  offenders: |
    everyContainer.map(c,
      [c.own, c.inherited].exists(s, s.?windowsOptions.?hostProcess.orValue(false)), c.name)

- name: pod-host-path
  title: No pod mounts a path of the node
  severity: high
  controls: {*cis : [5.2.11]}
  rationale: The node's files include the kubelet's credentials and the runtime's socket.
  instructions: Use an emptyDir, a ConfigMap or a PersistentVolumeClaim instead.
  offenders: workloads.map(w, w.spec.?volumes.orValue([]).exists(v, has(v.hostPath)), w.name)

- name: pod-host-port
  title: No container takes a port of the node
  severity: low
  controls: {*cis : [5.2.12]}
  rationale: It is open to whatever reaches the node, with no Service to show for it.
  instructions: Remove hostPort, and expose the pod with a Service.
  offenders: |
    everyContainer.map(c, c.spec.?ports.orValue([]).exists(p, p.?hostPort.orValue(0) != 0), c.name)

- name: pod-seccomp
  title: Containers have a seccomp profile
  severity: medium
  controls: {*cis : [5.6.2]}
  rationale: Without one, a container can make the rare system calls that kernel exploits rely on.
  instructions: Set securityContext.seccompProfile.type to RuntimeDefault in the pod.
  offenders: |
    linuxContainers.map(c,
      c.own.?seccompProfile.or(c.inherited.?seccompProfile).?type.orValue('Unconfined')
        == 'Unconfined',
      c.name)

- name: pod-read-only-root
  title: Containers have a read-only root
  severity: low
  rationale: An intruder can then neither replace the program nor install tools beside it.
  instructions: Set securityContext.readOnlyRootFilesystem to true, and mount an emptyDir to write in.
  offenders: linuxContainers.map(c, !c.own.?readOnlyRootFilesystem.orValue(false), c.name)

- name: pod-secrets-in-environment
  title: Secrets are not put in environment variables
  severity: low
  controls: {*cis : [5.4.1]}
  rationale: Child processes inherit the environment, and crash reports print it.
  instructions: Mount the Secret as a volume, and read the file.
  offenders: |
    everyContainer.map(c,
      c.spec.?env.orValue([]).exists(e, e.?valueFrom.?secretKeyRef.hasValue())
      || c.spec.?envFrom.orValue([]).exists(e, has(e.secretRef)),
      c.name)

- name: pod-default-namespace
  title: No pod runs in the default namespace
  severity: low
  controls: {*cis : [5.6.4]}
  rationale: Whatever is applied without a namespace lands there, and shares its Secrets and roles.
  instructions: Move the workload to a namespace of its own.
  offenders: workloads.map(w, w.namespace == 'default', w.name)

# The network

- name: network-policy
  title: Namespaces have a NetworkPolicy
  severity: medium
  controls: {*cis : [5.3.2]}
  rationale: Until a policy selects a pod, every other pod can connect to it.
  instructions: Add a NetworkPolicy that admits only the traffic that the namespace expects.
  offenders: |
    cel.bind(covered, netPolicies.map(p, p.metadata.namespace),
      tenantNamespaces.map(n, !(n.metadata.name in covered), n.metadata.name))

- name: network-ingress
  title: Incoming traffic is denied by default
  severity: medium
  rationale: A pod that no policy selects is open, and a new workload starts out that way.
  instructions: Add a NetworkPolicy with an empty podSelector and Ingress among its policyTypes.
  offenders: |
    cel.bind(closed, blanketPolicies.map(p, 'Ingress' in p.spec.policyTypes, p.metadata.namespace),
      tenantNamespaces.map(n, !(n.metadata.name in closed), n.metadata.name))

- name: network-egress
  title: Outgoing traffic is denied by default
  severity: low
  rationale: Open egress lets an intruder send data out, or ask the cloud for the node's credentials.
  instructions: >-
    Add a NetworkPolicy with an empty podSelector and Egress among its policyTypes, and allow DNS.
  offenders: |
    cel.bind(closed, blanketPolicies.map(p, 'Egress' in p.spec.policyTypes, p.metadata.namespace),
      tenantNamespaces.map(n, !(n.metadata.name in closed), n.metadata.name))

- name: network-allow-all
  title: No NetworkPolicy opens a whole namespace
  severity: medium
  rationale: Policies add up, so one that allows everything cancels all the others.
  instructions: Give each of its rules peers or ports, or select only the pods that must be open.
  offenders: |
    blanketPolicies.map(p,
      p.spec.policyTypes.exists(way,
        p.spec[?way.lowerAscii()].orValue([]).exists(r,
          !has(r.ports)
          && r.?from.or(r.?to).optMap(peers, peers.exists(peer,
               peer.?ipBlock.?cidr.orValue('').endsWith('/0') && !has(peer.ipBlock.except)
             )).orValue(true))),
      p.metadata.namespace + '/' + p.metadata.name)

# Kubelets. One leaves most settings out of its reply while they are false or 0.

- name: kubelet-anonymous
  title: Kubelets refuse anonymous requests
  severity: high
  controls: {*cis : [4.2.1]}
  rationale: Otherwise only authorization stands between the network and the node's containers.
  instructions: Set authentication.anonymous.enabled to false in the kubelet's configuration.
  offenders: kubelets.map(k, k.config.?authentication.?anonymous.?enabled.orValue(true), k.name)

- name: kubelet-authorization
  title: Kubelets ask the API server who may do what
  severity: high
  controls: {*cis : [4.2.2]}
  rationale: With AlwaysAllow, any caller that gets in can run commands in any container.
  instructions: Set authorization.mode to Webhook in the kubelet's configuration.
  offenders: kubelets.map(k, k.config.?authorization.?mode.orValue('') != 'Webhook', k.name)

- name: kubelet-client-ca
  title: Kubelets verify client certificates
  severity: medium
  controls: {*cis : [4.2.3]}
  rationale: Without a CA, a kubelet cannot tell the API server from anybody else.
  instructions: Set authentication.x509.clientCAFile in the kubelet's configuration.
  offenders: kubelets.map(k, k.config.?authentication.?x509.?clientCAFile.orValue('') == '', k.name)

- name: kubelet-read-only-port
  title: Kubelets have no read-only port
  severity: high
  controls: {*cis : [4.2.4]}
  rationale: It gives every pod's spec, environment included, to anybody who asks.
  instructions: Set readOnlyPort to 0 in the kubelet's configuration.
  offenders: kubelets.map(k, k.config.?readOnlyPort.orValue(0) != 0, k.name)

- name: kubelet-iptables
  title: Kubelets keep their own firewall chains
  severity: low
  controls: {*cis : [4.2.6]}
  rationale: One of them keeps other machines away from services on the node's loopback.
  instructions: Set makeIPTablesUtilChains to true in the kubelet's configuration.
  offenders: kubelets.map(k, !k.config.?makeIPTablesUtilChains.orValue(true), k.name)

- name: kubelet-serving-certificate
  title: Kubelets do not serve a self-signed certificate
  severity: medium
  controls: {*cis : [4.2.9, 4.2.11]}
  rationale: Nobody can verify one, so clients hand their credentials to whoever answers.
  instructions: >-
    Set serverTLSBootstrap to true and approve the requests, or set tlsCertFile to a certificate of
    your own that is not named pki/kubelet.crt.
  offenders: |
    kubelets.map(k,
      !(k.config.?serverTLSBootstrap.orValue(false)
        && k.config.?featureGates.?RotateKubeletServerCertificate.orValue(true))
      && k.config.?tlsCertFile.orValue('').matches('^$|/pki/kubelet[.]crt$'),
      k.name)

- name: kubelet-certificate-rotation
  title: Kubelets renew their client certificates
  severity: medium
  controls: {*cis : [4.2.10]}
  rationale: Otherwise the certificate is either long-lived, or expires and takes the node with it.
  instructions: >-
    Set rotateCertificates to true in the kubelet's configuration. Disable this rule if kubelets
    sign in with tokens.
  offenders: kubelets.map(k, !k.config.?rotateCertificates.orValue(false), k.name)

- name: kubelet-ciphers
  title: Kubelets offer only strong ciphers
  severity: medium
  controls: {*cis : [4.2.12]}
  rationale: Go's default list for TLS 1.2 includes CBC ciphers, which have a record of attacks.
  instructions: >-
    Set tlsMinVersion to VersionTLS13, or list in tlsCipherSuites only ECDHE suites with GCM or
    CHACHA20.
  offenders: |
    kubelets.map(k,
      k.config.?tlsMinVersion.orValue('') != 'VersionTLS13'
      && k.config.?tlsCipherSuites.orValue(['the defaults']).exists(suite,
           !suite.matches('^TLS_(ECDHE_(RSA|ECDSA)_WITH_)?(AES_..._GCM|CHACHA20)_')),
      k.name)

- name: kubelet-pid-limit
  title: Kubelets limit each pod's processes
  severity: medium
  controls: {*cis : [4.2.13]}
  rationale: One pod that forks without end can use up the node's process ids.
  instructions: Set podPidsLimit, to 4096 for example, in the kubelet's configuration.
  offenders: kubelets.map(k, k.config.?podPidsLimit.orValue(-1) <= 0, k.name)

- name: kubelet-seccomp-default
  title: Kubelets apply seccomp by default
  severity: low
  controls: {*cis : [4.2.14]}
  rationale: A pod that names no profile otherwise runs with none.
  instructions: Set seccompDefault to true in the kubelet's configuration.
  offenders: kubelets.map(k, !k.config.?seccompDefault.orValue(false), k.name)

profiles:
# It lists no rules, so it has them all.
- name: baseline
  id: kubernetes_baseline
  title: Kubernetes baseline
  version: 1.0.0
  description: >-
    Checks of RBAC, pod security, network policy and the kubelets' live configuration, for any
    Kubernetes. It is no certification.
  values: [exempt-namespaces, trusted-subjects]
