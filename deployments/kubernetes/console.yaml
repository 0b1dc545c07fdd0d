apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast-console
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: holdfast-console }
  template:
    metadata:
      labels: { app.kubernetes.io/name: holdfast-console }
    spec:
      containers:
        - name: main
          image: holdfast
          command: [holdfast, console, --addr, ":8090"]
          envFrom:
            - configMapRef: { name: holdfast }
          env:
            - name: DATABASE_URL
              valueFrom: { secretKeyRef: { name: holdfast, key: DATABASE_URL } }
            - name: HOLDFAST_CONSOLE_TOKEN
              valueFrom: { secretKeyRef: { name: holdfast, key: HOLDFAST_CONSOLE_TOKEN } }
          ports:
            - { name: http, containerPort: 8090 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "1", memory: 256Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: holdfast-console
spec:
  selector: { app.kubernetes.io/name: holdfast-console }
  ports:
    - { name: http, port: 80, targetPort: http }
