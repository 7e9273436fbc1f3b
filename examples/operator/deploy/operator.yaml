# Put in your own names for etcd-operator:dev (twice) and for the repository of etcd's images.
apiVersion: apps/v1
kind: Deployment
metadata: {name: etcd-operator}
spec:
  replicas: 1
  selector:
    matchLabels: {app: etcd-operator}
  template:
    metadata:
      labels: {app: etcd-operator}
    spec:
      serviceAccountName: etcd-operator
      securityContext: {runAsUser: 65532}
      volumes: [{name: certs, secret: {secretName: etcd-operator-webhook}}]
      containers:
        - name: operator
          image: etcd-operator:dev
          command: [/operator, "-namespace=$(NAMESPACE)", "-gate-image=etcd-operator:dev", -etcd-image=etcd, "-metrics=:8080",
                    -webhook-certs=/certs]
          volumeMounts: [{name: certs, mountPath: /certs, readOnly: true}]
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports: [{name: metrics, containerPort: 8080}, {name: webhook, containerPort: 9443}]
