# A study alone, on four GPUs. The claim `datasets` is ReadWriteMany, and holds the data in the folder `labelled`.
agents: []
aggregator: {enabled: false}
redis: {enabled: false}

study:
  enabled: true
  name: ablation
  data: /shared/labelled
  out: /shared/studies/ablation
  settings: {seeds: 3}
  storage: {existingClaim: datasets}
  workers:
    - name: gpu
      replicas: 4
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
