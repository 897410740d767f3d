global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: sangam
    # Compose answers with the address of each replica.
    dns_sd_configs:
      - { names: [mine], type: A, port: 9464 }
