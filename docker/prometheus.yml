# Scrapes the server of compose.yaml. Elsewhere, give the server's own address as the target.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: spar
    static_configs:
      - targets: ["server:7727"]
