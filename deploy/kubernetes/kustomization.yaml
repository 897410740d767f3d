# kubectl apply -k deploy/kubernetes
# It needs Kafka with the topic, a Qdrant server and KEDA. All that you must change is in this file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, scaler.yaml]
images:
  - { name: sangam, newName: sangam, newTag: latest }
configMapGenerator:
  - name: sangam
    literals:
      - LANGS=en,hi,ta
      - BROKERS=kafka:9092
      - TOPIC=crawl
      - STORE=http://qdrant:6334
      # Take a new group with a new store or language, or it goes on where the old one stopped.
      - GROUP=sangam-1
replacements:
  - source: { kind: ConfigMap, fieldPath: data.BROKERS }
    targets: [{ select: { kind: ScaledObject }, fieldPaths: [spec.triggers.0.metadata.bootstrapServers] }]
  - source: { kind: ConfigMap, fieldPath: data.TOPIC }
    targets: [{ select: { kind: ScaledObject }, fieldPaths: [spec.triggers.0.metadata.topic] }]
  - source: { kind: ConfigMap, fieldPath: data.GROUP }
    targets: [{ select: { kind: ScaledObject }, fieldPaths: [spec.triggers.0.metadata.consumerGroup] }]
