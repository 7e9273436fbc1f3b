# For the namespace etcd. Put the certificate of the Secret etcd-operator-webhook into caBundle, in base64.
apiVersion: v1
kind: Service
metadata: {name: etcd-operator}
spec:
  selector: {app: etcd-operator}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: etcd-eviction}
webhooks:
  - name: eviction.quorate.example.com
    clientConfig:
      service: {namespace: etcd, name: etcd-operator, path: /eviction}
      caBundle: ""
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: etcd}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 15
    failurePolicy: Ignore # the disruption budget then decides alone
