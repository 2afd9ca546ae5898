# Scrape each server and worker by its own address, never through the balancer.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

# A copy of docs/alerts.yml.
rule_files: [alerts.yml]

scrape_configs:
  # The alerts and the Grafana dashboard know the job by this name.
  - job_name: pushpace
    # From: pushpace keys add prometheus --scope metrics
    authorization: { credentials_file: pushpace-metrics-key }
    static_configs:
      - targets: ["10.0.0.11:8080", "10.0.0.12:8080"]
