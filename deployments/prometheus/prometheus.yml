global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# A name resolves to each replica of its Compose service.
scrape_configs:
  - job_name: holdfast-stock-projector
    dns_sd_configs: [{ names: [stock-projector], type: A, port: 9464 }]
  - job_name: holdfast-approval-view
    dns_sd_configs: [{ names: [approval-view], type: A, port: 9464 }]
  - job_name: holdfast-stock-service
    dns_sd_configs: [{ names: [stock-service], type: A, port: 8080 }]
