apiVersion: apps/v1
kind: Deployment
metadata:
  name: stock-service
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: stock-service }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stock-service }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      containers:
        - name: main
          image: holdfast
          command: [stock-service]
          envFrom:
            - configMapRef: { name: holdfast }
          env:
            - name: DATABASE_URL
              valueFrom: { secretKeyRef: { name: holdfast, key: DATABASE_URL } }
            - name: STOCK_TOKEN
              valueFrom: { secretKeyRef: { name: holdfast, key: STOCK_TOKEN } }
            - { name: HTTP_ADDR, value: ":8080" }
            - { name: GOMEMLIMIT, value: 400MiB }
          ports:
            - { name: http, containerPort: 8080 }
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
  name: stock-service
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: stock-service }
---
apiVersion: v1
kind: Service
metadata:
  name: stock-service
spec:
  selector: { app.kubernetes.io/name: stock-service }
  ports:
    - { name: http, port: 80, targetPort: http }
