apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sangam
spec:
  scaleTargetRef: { name: sangam }
  minReplicaCount: 1
  # A topic that Sangam creates has 6 partitions, and a further host would idle.
  maxReplicaCount: 6
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: set by kustomization.yaml
        topic: set by kustomization.yaml
        consumerGroup: set by kustomization.yaml
        offsetResetPolicy: earliest
        # Pages waiting for each host.
        lagThreshold: "1000"
