# Generated from the code by `make format`.
items:
- {crd: scansettingbindings.compliance.openshift.io}
- {crd: scansettings.compliance.openshift.io}
- {crd: compliancesuites.compliance.openshift.io}
- {crd: compliancescans.compliance.openshift.io}
- {crd: compliancecheckresults.compliance.openshift.io}
- {crd: complianceremediations.compliance.openshift.io}
- {crd: profilebundles.compliance.openshift.io}
- {crd: profiles.compliance.openshift.io}
- {crd: rules.compliance.openshift.io}
- {crd: variables.compliance.openshift.io}
- {crd: tailoredprofiles.compliance.openshift.io}
- {crd: customrules.compliance.openshift.io}
- {crd: pauses.nodesmith.dev}
- when:
    openshift: [false]
  namespace:
    apiVersion: v1
    kind: Namespace
    metadata:
      name: "${compliance}"
      labels: {pod-security.kubernetes.io/enforce: privileged, pod-security.kubernetes.io/audit: privileged, pod-security.kubernetes.io/warn: privileged}
      annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Prune=false,Delete=false', kustomize.toolkit.fluxcd.io/prune: disabled}
- alert:
    alert: NonCompliant
    expr: "compliance_operator_compliance_state{job=\"${name}\", namespace=\"${home}\"} > 0"
    labels: {severity: warning}
    annotations: {summary: A ComplianceSuite does not pass., description: 'Suite {{ $labels.name }} is NON-COMPLIANT, INCONSISTENT or in ERROR.'}
- port: {name: metrics-co, port: 8585}
- operator:
    apiGroups: ['']
    resources: [events]
    verbs: [create, get, patch]
  namespaces: ['']
- operator:
    apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
    resourceNames: ["${compliance}"]
  namespaces: ['']
- operator:
    apiGroups: ['']
    resources: [nodes]
    verbs: [get, list, watch]
  namespaces: ['']
- operator:
    apiGroups: ['']
    resources: [nodes/proxy]
    verbs: [get]
  namespaces: ['']
- operator:
    apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
    resourceNames: [compliance-operator]
  namespaces: ['']
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans]
    verbs: [list, watch]
  namespaces: ['']
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans/status]
    verbs: [patch]
  namespaces: ['']
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites]
    verbs: [list, watch]
  namespaces: ['']
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites/status]
    verbs: [patch]
  namespaces: ['']
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [scansettingbindings]
    verbs: [list, watch]
  namespaces: ['']
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [scansettingbindings/status]
    verbs: [patch]
  namespaces: ['']
- operator:
    apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [list, patch, watch]
  namespaces: ['']
- operator:
    apiGroups: [nodesmith.dev]
    resources: [nodepolicies]
    verbs: [list, watch]
  namespaces: ['']
- operator:
    apiGroups: [nodesmith.dev]
    resources: [pauses]
    verbs: [list, watch]
  namespaces: ['']
- operator:
    apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
  namespaces: ['']
- operator:
    apiGroups: ['']
    resources: [configmaps]
    verbs: [create, delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [create, delete, get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: ['']
    resources: [pods]
    verbs: [create, delete, get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: ['']
    resources: [secrets]
    verbs: [create, delete, get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: ['']
    resources: [services]
    verbs: [create, delete, get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [apps]
    resources: [deployments]
    verbs: [create, delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancecheckresults]
    verbs: [get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [complianceremediations]
    verbs: [get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [complianceremediations/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans]
    verbs: [create, delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans/finalizers]
    verbs: [update]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites]
    verbs: [create, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites/finalizers]
    verbs: [update]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [customrules]
    verbs: [get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [customrules/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [profilebundles]
    verbs: [create, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [profilebundles/finalizers]
    verbs: [update]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [profilebundles/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [profiles]
    verbs: [create, delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [rules]
    verbs: [create, delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [scansettingbindings]
    verbs: [get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [scansettingbindings/finalizers]
    verbs: [update]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [scansettingbindings/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [scansettings]
    verbs: [create, get, list, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [tailoredprofiles]
    verbs: [delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [tailoredprofiles/finalizers]
    verbs: [update]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [tailoredprofiles/status]
    verbs: [patch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [compliance.openshift.io]
    resources: [variables]
    verbs: [create, delete, get, list, patch, watch]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  namespaces: ["${compliance}"]
- operator:
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, patch]
    resourceNames: [81473831.openshift.io]
  namespaces: ["${compliance}"]
- object:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: "${name}-${home}-resultscollector"
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups: ['']
          apiVersions: ['*']
          operations: ['*']
          resources: [configmaps]
      matchConditions:
      - name: agent
        expression: "request.userInfo.username == \"system:serviceaccount:${compliance}:resultscollector\""
      variables:
      - {name: pod, expression: 'request.userInfo.?extra[?''authentication.kubernetes.io/pod-name''][?0].orValue('''')'}
      - {name: own, expression: '[]'}
      - {name: before, expression: 'oldObject.metadata.?annotations.orValue({})'}
      - {name: after, expression: 'object.metadata.?annotations.orValue({})'}
      validations:
      - {expression: variables.pod != '', message: a node agent must use the token of its pod, reason: Forbidden}
      - {expression: 'request.?name.orValue('''') == variables.pod', message: a node agent may change only the objects of its own pod, reason: Forbidden}
      - {expression: 'request.kind.kind != ''Node'' || (!has(request.subResource) && request.operation == ''UPDATE'' && object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?finalizers == oldObject.metadata.?finalizers && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && variables.after.all(k, k in variables.own || variables.before[?k] == variables.after[?k]) && variables.before.all(k, k in variables.own || k in variables.after))', message: a node agent may change only its own annotations on its Node, reason: Forbidden}
- object:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: "${name}-${home}-resultscollector"
    spec:
      policyName: "${name}-${home}-resultscollector"
      validationActions: [Deny]
- object:
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: resultscollector
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: "${name}-${home}-resultscollector"
      namespace: "${compliance}"
    rules:
    - apiGroups: ['']
      resources: [configmaps]
      verbs: [create]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: "${name}-${home}-resultscollector"
      namespace: "${compliance}"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: "${name}-${home}-resultscollector"
    subjects:
    - kind: ServiceAccount
      name: resultscollector
      namespace: "${compliance}"
- object:
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: api-resource-collector
      namespace: "${compliance}"
- when:
    openshift: [false]
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-api-resource-collector"
    rules:
    - apiGroups: ['']
      resources: [configmaps]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [limitranges]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [namespaces]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [nodes]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [nodes/proxy]
      verbs: [get]
    - apiGroups: ['']
      resources: [pods]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [resourcequotas]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [serviceaccounts]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [services]
      verbs: [get, list]
    - apiGroups: [apps]
      resources: [daemonsets]
      verbs: [get, list]
    - apiGroups: [apps]
      resources: [deployments]
      verbs: [get, list]
    - apiGroups: [apps]
      resources: [statefulsets]
      verbs: [get, list]
    - apiGroups: [compliance.openshift.io]
      resources: [scansettingbindings]
      verbs: [get, list]
    - apiGroups: [compliance.openshift.io]
      resources: [scansettings]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [apiservers]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [authentications]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [clusteroperators]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [clusterversions]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [consoles]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [featuregates]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [images]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [infrastructures]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [ingresses]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [networks]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [oauths]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [operatorhubs]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [projects]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [proxies]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [schedulers]
      verbs: [get, list]
    - apiGroups: [console.openshift.io]
      resources: [consolenotifications]
      verbs: [get, list]
    - apiGroups: [fileintegrity.openshift.io]
      resources: [fileintegrities]
      verbs: [get, list]
    - apiGroups: [flowcontrol.apiserver.k8s.io]
      resources: [flowschemas]
      verbs: [get, list]
    - apiGroups: [hypershift.openshift.io]
      resources: [hostedclusters]
      verbs: [get, list]
    - apiGroups: [image.openshift.io]
      resources: [imagestreams]
      verbs: [get, list]
    - apiGroups: [imageregistry.operator.openshift.io]
      resources: [imagepruners]
      verbs: [get, list]
    - apiGroups: [logging.openshift.io]
      resources: [clusterlogforwarders]
      verbs: [get, list]
    - apiGroups: [logging.openshift.io]
      resources: [clusterloggings]
      verbs: [get, list]
    - apiGroups: [machine.openshift.io]
      resources: [machinesets]
      verbs: [get, list]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [kubeletconfigs]
      verbs: [get, list]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [machineconfigpools]
      verbs: [get, list]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [machineconfigs]
      verbs: [get, list]
    - apiGroups: [monitoring.coreos.com]
      resources: [prometheusrules]
      verbs: [get, list]
    - apiGroups: [networking.k8s.io]
      resources: [ingresses]
      verbs: [get, list]
    - apiGroups: [networking.k8s.io]
      resources: [networkpolicies]
      verbs: [get, list]
    - apiGroups: [oauth.openshift.io]
      resources: [oauthclients]
      verbs: [get, list]
    - apiGroups: [observability.openshift.io]
      resources: [clusterlogforwarders]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [ingresscontrollers]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [kubeapiservers]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [kubedeschedulers]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [networks]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [openshiftapiservers]
      verbs: [get, list]
    - apiGroups: [operators.coreos.com]
      resources: [clusterserviceversions]
      verbs: [get, list]
    - apiGroups: [operators.coreos.com]
      resources: [subscriptions]
      verbs: [get, list]
    - apiGroups: [pipelines.openshift.io]
      resources: [gitopsservices]
      verbs: [get, list]
    - apiGroups: [quota.openshift.io]
      resources: [clusterresourcequotas]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterrolebindings]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterroles]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [rolebindings]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [roles]
      verbs: [get, list]
    - apiGroups: [route.openshift.io]
      resources: [routes]
      verbs: [get, list]
    - apiGroups: [security.openshift.io]
      resources: [securitycontextconstraints]
      verbs: [get, list]
    - apiGroups: [storage.k8s.io]
      resources: [storageclasses]
      verbs: [get, list]
    - apiGroups: [template.openshift.io]
      resources: [templates]
      verbs: [get, list]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: "${name}-${home}-api-resource-collector"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "${name}-${home}-api-resource-collector"
    subjects:
    - kind: ServiceAccount
      name: api-resource-collector
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: "${name}-${home}-api-resource-collector"
      namespace: "${compliance}"
    rules:
    - apiGroups: ['']
      resources: [configmaps]
      verbs: [create, get, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancecheckresults]
      verbs: [create, delete, get, list, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancescans]
      verbs: [get]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancescans/finalizers]
      verbs: [update]
    - apiGroups: [compliance.openshift.io]
      resources: [customrules]
      verbs: [list]
    - apiGroups: [compliance.openshift.io]
      resources: [profiles]
      verbs: [list]
    - apiGroups: [compliance.openshift.io]
      resources: [rules]
      verbs: [list]
    - apiGroups: [compliance.openshift.io]
      resources: [tailoredprofiles]
      verbs: [list]
    - apiGroups: [compliance.openshift.io]
      resources: [variables]
      verbs: [list]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: "${name}-${home}-api-resource-collector"
      namespace: "${compliance}"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: "${name}-${home}-api-resource-collector"
    subjects:
    - kind: ServiceAccount
      name: api-resource-collector
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: "${name}-${home}-api-resource-collector"
      namespace: kube-system
    rules:
    - apiGroups: ['']
      resources: [secrets]
      verbs: [get]
      resourceNames: [kubeadmin]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: "${name}-${home}-api-resource-collector"
      namespace: kube-system
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: "${name}-${home}-api-resource-collector"
    subjects:
    - kind: ServiceAccount
      name: api-resource-collector
      namespace: "${compliance}"
- object:
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: resultserver
      namespace: "${compliance}"
- object:
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: remediation-aggregator
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-remediation-aggregator"
    rules:
    - apiGroups: [config.openshift.io]
      resources: [clusteroperators]
      verbs: [get]
      resourceNames: [openshift-apiserver]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: "${name}-${home}-remediation-aggregator"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "${name}-${home}-remediation-aggregator"
    subjects:
    - kind: ServiceAccount
      name: remediation-aggregator
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: "${name}-${home}-remediation-aggregator"
      namespace: "${compliance}"
    rules:
    - apiGroups: ['']
      resources: [configmaps]
      verbs: [create, get, list, patch]
    - apiGroups: ['']
      resources: [events]
      verbs: [create, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancecheckresults]
      verbs: [create, delete, get, list, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancecheckresults/finalizers]
      verbs: [update]
    - apiGroups: [compliance.openshift.io]
      resources: [complianceremediations]
      verbs: [create, delete, get, list, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancescans]
      verbs: [get]
    - apiGroups: [compliance.openshift.io]
      resources: [compliancescans/finalizers]
      verbs: [update]
    - apiGroups: [compliance.openshift.io]
      resources: [profilebundles]
      verbs: [list]
    - apiGroups: [compliance.openshift.io]
      resources: [rules]
      verbs: [list]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: "${name}-${home}-remediation-aggregator"
      namespace: "${compliance}"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: "${name}-${home}-remediation-aggregator"
    subjects:
    - kind: ServiceAccount
      name: remediation-aggregator
      namespace: "${compliance}"
- object:
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: profileparser
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: "${name}-${home}-profileparser"
      namespace: "${compliance}"
    rules:
    - apiGroups: [compliance.openshift.io]
      resources: [profilebundles/finalizers]
      verbs: [update]
    - apiGroups: [compliance.openshift.io]
      resources: [profiles]
      verbs: [create, delete, list, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [rules]
      verbs: [create, delete, list, patch]
    - apiGroups: [compliance.openshift.io]
      resources: [variables]
      verbs: [create, delete, list, patch]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: "${name}-${home}-profileparser"
      namespace: "${compliance}"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: "${name}-${home}-profileparser"
    subjects:
    - kind: ServiceAccount
      name: profileparser
      namespace: "${compliance}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-remediation-stock"
    rules:
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [machineconfigs]
      verbs: [get, create, patch, delete]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [kubeletconfigs]
      verbs: [get, create, patch]
    - apiGroups: [config.openshift.io]
      resources: [apiservers, oauths, projects]
      verbs: [get, patch]
      resourceNames: [cluster]
    - apiGroups: [operator.openshift.io]
      resources: [kubeapiservers, openshiftapiservers]
      verbs: [get, patch]
      resourceNames: [cluster]
    - apiGroups: [operator.openshift.io]
      resources: [ingresscontrollers]
      verbs: [get, patch]
    - apiGroups: [template.openshift.io]
      resources: [templates]
      verbs: [get, create, patch, delete]
    - apiGroups: [monitoring.coreos.com]
      resources: [prometheusrules]
      verbs: [get, create, patch, delete]
    - apiGroups: [templates.gatekeeper.sh]
      resources: [constrainttemplates]
      verbs: [get, create, patch, delete]
    - apiGroups: [config.gatekeeper.sh]
      resources: [configs]
      verbs: [get, create, patch, delete]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: "${name}-${home}-remediation-stock"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "${name}-${home}-remediation-stock"
    subjects:
    - kind: ServiceAccount
      name: "${name}"
      namespace: "${home}"
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-remediation"
    aggregationRule:
      clusterRoleSelectors:
      - matchLabels: {nodesmith.dev/aggregate-to-remediation: 'true'}
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: "${name}-${home}-remediation"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "${name}-${home}-remediation"
    subjects:
    - kind: ServiceAccount
      name: "${name}"
      namespace: "${home}"
- release:
    apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
    resourceNames: ["${home}"]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [compliancecheckresults]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [complianceremediations]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [customrules]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [profilebundles]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [profiles]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [rules]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [scansettingbindings]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [scansettings]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [tailoredprofiles]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [compliance.openshift.io]
    resources: [variables]
    verbs: [list]
  namespaces: ['']
- release:
    apiGroups: [nodesmith.dev]
    resources: [pauses]
    verbs: [list, watch]
  namespaces: ['']
- release:
    apiGroups: ['']
    resources: [configmaps]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: ['']
    resources: [pods]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: ['']
    resources: [services]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [apps]
    resources: [deployments]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [compliancescans]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [compliancesuites]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [profilebundles]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [profiles]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [rules]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [scansettings]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [compliance.openshift.io]
    resources: [variables]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [delete, get, list, patch]
  namespaces: ["${compliance}"]
- release:
    apiGroups: ['']
    resources: [configmaps]
    verbs: [get]
    resourceNames: ["${name}"]
  namespaces: ["${home}"]
- release:
    apiGroups: ['']
    resources: [pods]
    verbs: [list]
  namespaces: ["${home}"]
- release:
    apiGroups: [apps]
    resources: [deployments]
    verbs: [delete, get, patch]
    resourceNames: ["${name}"]
  namespaces: ["${home}"]
- release:
    apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  namespaces: ["${home}"]
- when:
    clusterCA: [true]
  operator:
    apiGroups: ['']
    resources: [configmaps]
    verbs: [get, list, watch]
    resourceNames: [extension-apiserver-authentication]
  namespaces: [kube-system]
- when:
    openshift: [true]
  namespace:
    apiVersion: v1
    kind: Namespace
    metadata:
      name: "${compliance}"
      labels: {pod-security.kubernetes.io/enforce: privileged, pod-security.kubernetes.io/audit: privileged, pod-security.kubernetes.io/warn: privileged, security.openshift.io/scc.podSecurityLabelSync: 'false'}
      annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Prune=false,Delete=false', kustomize.toolkit.fluxcd.io/prune: disabled, openshift.io/node-selector: ''}
- when:
    openshift: [true]
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-resultscollector"
    rules:
    - apiGroups: [security.openshift.io]
      resources: [securitycontextconstraints]
      verbs: [use]
      resourceNames: [privileged]
- when:
    openshift: [true]
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: "${name}-${home}-resultscollector"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "${name}-${home}-resultscollector"
    subjects:
    - kind: ServiceAccount
      name: resultscollector
      namespace: "${compliance}"
- when:
    openshift: [true]
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-api-resource-collector"
    rules:
    - apiGroups: ['']
      resources: [configmaps]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [limitranges]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [namespaces]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [nodes]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [nodes/proxy]
      verbs: [get]
    - apiGroups: ['']
      resources: [pods]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [resourcequotas]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [serviceaccounts]
      verbs: [get, list]
    - apiGroups: ['']
      resources: [services]
      verbs: [get, list]
    - apiGroups: [apps]
      resources: [daemonsets]
      verbs: [get, list]
    - apiGroups: [apps]
      resources: [deployments]
      verbs: [get, list]
    - apiGroups: [apps]
      resources: [statefulsets]
      verbs: [get, list]
    - apiGroups: [compliance.openshift.io]
      resources: [scansettingbindings]
      verbs: [get, list]
    - apiGroups: [compliance.openshift.io]
      resources: [scansettings]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [apiservers]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [authentications]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [clusteroperators]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [clusterversions]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [consoles]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [featuregates]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [images]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [infrastructures]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [ingresses]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [networks]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [oauths]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [operatorhubs]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [projects]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [proxies]
      verbs: [get, list]
    - apiGroups: [config.openshift.io]
      resources: [schedulers]
      verbs: [get, list]
    - apiGroups: [console.openshift.io]
      resources: [consolenotifications]
      verbs: [get, list]
    - apiGroups: [fileintegrity.openshift.io]
      resources: [fileintegrities]
      verbs: [get, list]
    - apiGroups: [flowcontrol.apiserver.k8s.io]
      resources: [flowschemas]
      verbs: [get, list]
    - apiGroups: [hypershift.openshift.io]
      resources: [hostedclusters]
      verbs: [get, list]
    - apiGroups: [image.openshift.io]
      resources: [imagestreams]
      verbs: [get, list]
    - apiGroups: [imageregistry.operator.openshift.io]
      resources: [imagepruners]
      verbs: [get, list]
    - apiGroups: [logging.openshift.io]
      resources: [clusterlogforwarders]
      verbs: [get, list]
    - apiGroups: [logging.openshift.io]
      resources: [clusterloggings]
      verbs: [get, list]
    - apiGroups: [machine.openshift.io]
      resources: [machinesets]
      verbs: [get, list]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [kubeletconfigs]
      verbs: [get, list]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [machineconfigpools]
      verbs: [get, list]
    - apiGroups: [machineconfiguration.openshift.io]
      resources: [machineconfigs]
      verbs: [get, list]
    - apiGroups: [monitoring.coreos.com]
      resources: [prometheusrules]
      verbs: [get, list]
    - apiGroups: [networking.k8s.io]
      resources: [ingresses]
      verbs: [get, list]
    - apiGroups: [networking.k8s.io]
      resources: [networkpolicies]
      verbs: [get, list]
    - apiGroups: [oauth.openshift.io]
      resources: [oauthclients]
      verbs: [get, list]
    - apiGroups: [observability.openshift.io]
      resources: [clusterlogforwarders]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [ingresscontrollers]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [kubeapiservers]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [kubedeschedulers]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [networks]
      verbs: [get, list]
    - apiGroups: [operator.openshift.io]
      resources: [openshiftapiservers]
      verbs: [get, list]
    - apiGroups: [operators.coreos.com]
      resources: [clusterserviceversions]
      verbs: [get, list]
    - apiGroups: [operators.coreos.com]
      resources: [subscriptions]
      verbs: [get, list]
    - apiGroups: [pipelines.openshift.io]
      resources: [gitopsservices]
      verbs: [get, list]
    - apiGroups: [quota.openshift.io]
      resources: [clusterresourcequotas]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterrolebindings]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterroles]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [rolebindings]
      verbs: [get, list]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [roles]
      verbs: [get, list]
    - apiGroups: [route.openshift.io]
      resources: [routes]
      verbs: [get, list]
    - apiGroups: [security.openshift.io]
      resources: [securitycontextconstraints]
      verbs: [get, list]
    - apiGroups: [security.openshift.io]
      resources: [securitycontextconstraints]
      verbs: [use]
      resourceNames: [nonroot-v2]
    - apiGroups: [storage.k8s.io]
      resources: [storageclasses]
      verbs: [get, list]
    - apiGroups: [template.openshift.io]
      resources: [templates]
      verbs: [get, list]
- when:
    openshift: [true]
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: "${name}-${home}-resultserver"
    rules:
    - apiGroups: [security.openshift.io]
      resources: [securitycontextconstraints]
      verbs: [use]
      resourceNames: [nonroot-v2]
- when:
    openshift: [true]
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: "${name}-${home}-resultserver"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: "${name}-${home}-resultserver"
    subjects:
    - kind: ServiceAccount
      name: resultserver
      namespace: "${compliance}"
