# Needs the Secret "holdfast", and your own image: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - stock-projector.yaml
  - approval-view.yaml
  - stock-service.yaml
  - console.yaml
images:
  - { name: holdfast, newName: holdfast, newTag: dev }
labels:
  - pairs: { app.kubernetes.io/part-of: holdfast }
    includeTemplates: true
configMapGenerator:
  - name: holdfast
    literals:
      - KAFKA_BROKERS=kafka:9092
patches:
  - path: confinement.yaml
    target: { kind: Deployment }
