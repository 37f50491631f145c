global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

# Other sites need no entry: the aggregator passes on what their agents report.
scrape_configs:
  - job_name: motewatch-aggregator
    authorization: {credentials_file: /secrets/aggregator}
    static_configs: [{targets: ["aggregator:8080"]}]
  - job_name: motewatch-agent
    authorization: {credentials_file: /secrets/agent}
    static_configs: [{targets: ["agent:9464"]}]
  - job_name: motewatch-study
    authorization: {credentials_file: /secrets/trainer}
    static_configs: [{targets: ["trainer:9464"]}]
