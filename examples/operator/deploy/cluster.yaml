apiVersion: quorate.example.com/v1
kind: EtcdCluster
metadata: {name: demo}
spec:
  replicas: 3
  version: 3.7.4
