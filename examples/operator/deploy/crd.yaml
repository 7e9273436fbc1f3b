apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.quorate.example.com
spec:
  group: quorate.example.com
  scope: Namespaced
  names: {kind: EtcdCluster, listKind: EtcdClusterList, singular: etcdcluster, plural: etcdclusters}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Version, type: string, jsonPath: .spec.version}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Reconciling")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [replicas, version]
              properties:
                replicas:
                  description: How many voters the cluster has, from 1 to 9.
                  type: integer
                  format: int32
                version:
                  description: The version of etcd, from 3.4 on, such as 3.7.4.
                  type: string
                replace:
                  description: IDs of members to replace, from status.members. An ID is spent once its member is gone.
                  type: array
                  maxItems: 100
                  items: {type: string}
                paused:
                  description: Take no step, and leave the pod template as it is.
                  type: boolean
                allowDowntime:
                  description: Let a cluster of one or two members be restarted, though it has no quorum meanwhile.
                  type: boolean
                emptyVolumes:
                  description: UIDs of volume claims, from status.members, that you swear hold no data of etcd's.
                  type: array
                  maxItems: 100
                  items: {type: string}
                asleep:
                  description: Stop every member, and keep the volumes.
                  type: boolean
                recover:
                  description: Rebuild a cluster that has lost quorum from one member, and delete the other volumes. Copy it from status.recovery.
                  type: object
                  required: [outage, member]
                  properties:
                    outage: {type: string}
                    member: {type: string}
            status:
              type: object
              properties:
                warnings: {type: array, items: {type: string}}
                recovery:
                  description: Set while there is no quorum. Approve it only if the other members will never be back.
                  type: object
                  properties:
                    outage: {type: string}
                    member: {type: string}
                    atRisk: {type: string}
                clusterID: {type: string}
                members:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      id: {type: string}
                      role: {type: string}
                      health: {type: string}
                      leader: {type: boolean}
                      version: {type: string}
                      volume: {type: string, description: The UID of its volume claim.}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", "Unknown"]}
                      reason: {type: string, pattern: "^[A-Z][A-Za-z]*$"}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
