apiVersion: apps/v1
kind: Deployment
metadata:
  name: sangam
spec:
  selector:
    matchLabels: { app: sangam }
  template:
    metadata:
      labels: { app: sangam }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      # Above --drain-seconds.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: mine
          image: sangam
          args:
            - mine
            - kafka://$(BROKERS)/$(TOPIC)
            - --langs=$(LANGS)
            - --store=$(STORE)
            - --kafka=group.id=$(GROUP)
            - --metrics=0.0.0.0:9464
            - --log-format=json
          envFrom:
            - configMapRef: { name: sangam }
            # For QDRANT_API_KEY and HF_TOKEN.
            - secretRef: { name: sangam, optional: true }
          ports: [{ name: metrics, containerPort: 9464 }]
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: metrics }, timeoutSeconds: 5 }
          # A host starts a thread for each core of its limit. For a GPU, take the image sangam:cuda
          # and add nvidia.com/gpu: 1.
          resources:
            limits: { cpu: "4", memory: 4Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: models, mountPath: /data }]
      # Each pod downloads the encoder. A shared volume saves that.
      volumes: [{ name: models, emptyDir: { sizeLimit: 8Gi } }]
