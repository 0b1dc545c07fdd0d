apiVersion: apps/v1
kind: Deployment
metadata:
  name: approval-view
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: approval-view }
  template:
    metadata:
      labels: { app.kubernetes.io/name: approval-view }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      containers:
        - name: main
          image: holdfast
          command: [approval-view]
          envFrom:
            - configMapRef: { name: holdfast }
          env:
            - name: DATABASE_URL
              valueFrom: { secretKeyRef: { name: holdfast, key: DATABASE_URL } }
            - { name: HTTP_ADDR, value: ":9464" }
            - { name: GOMEMLIMIT, value: 400MiB }
          ports:
            - { name: http, containerPort: 9464 }
          # /healthz ignores the database and the brokers: a restart would cure neither.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 512Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: approval-view
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: approval-view }
