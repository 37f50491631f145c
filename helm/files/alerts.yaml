# Prometheus's rules, for the chart and for the compose file. See docs/monitoring.md.
# An agent's series come from the agent itself, and as motewatch_reported_* from each aggregator. `max by` makes them one.
groups:
  - name: motewatch-cameras
    rules:
      - alert: MotewatchCameraDown
        expr: |
          max by (namespace, site, camera) (
            {__name__=~"motewatch_(reported_)?camera_state", state=~"connecting|offline|failing|failed"}
          ) == 1
          or
          min by (namespace, site, camera) ({__name__=~"motewatch_(reported_)?camera_frame_age_seconds"}) > 60
          and max by (namespace, site, camera) ({__name__=~"motewatch_(reported_)?camera_state", state="ok"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }} / {{ $labels.camera }} is not being watched."
          description: The console's camera page gives the cause. Check the camera's power, network and password.

      - alert: MotewatchCameraFrozen
        expr: max by (namespace, site, camera) ({__name__=~"motewatch_(reported_)?camera_state", state="frozen"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }} / {{ $labels.camera }} keeps sending the same picture."
          description: Restart the camera, or the recorder that passes its stream on.

      - alert: MotewatchCameraCovered
        expr: max by (namespace, site, camera) ({__name__=~"motewatch_(reported_)?camera_state", state="covered"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} / {{ $labels.camera }} shows a blank picture."
          description: Look at its preview, then clean or uncover the lens. If it is only dark, mute this at night.

      - alert: MotewatchFramesSkipped
        expr: |
          max by (namespace, site, camera) (
            rate({__name__=~"motewatch_(reported_)?camera_frames_skipped_total"}[5m]) / (
              rate({__name__=~"motewatch_(reported_)?camera_frames_skipped_total"}[5m])
              + rate({__name__=~"motewatch_(reported_)?camera_frames_analysed_total"}[5m])
            )
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} / {{ $labels.camera }} skips {{ $value | humanizePercentage }} of its frames."
          description: The agent is overloaded. Lower `rate` or the cameras' own frame rate, or give it more cores.

      - alert: MotewatchEventStorm
        # Averaged, because a storm comes in gusts.
        expr: |
          max by (namespace, site, camera) (
            sum_over_time({__name__=~"motewatch_(reported_)?camera_state", state="degraded"}[10m])
            / count_over_time({__name__=~"motewatch_(reported_)?camera_state", state="degraded"}[10m])
          ) > 0.3
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} / {{ $labels.camera }} sees so many objects that most raise no event."
          description: Look for rain, insects or a shaking mount. Mask what moves, or raise `min_duration_s`.

  - name: motewatch-sites
    rules:
      - alert: MotewatchSiteSilent
        # While no aggregator can hear, every site would seem silent.
        expr: |
          min by (namespace, site) (motewatch_site_silent) == 1
          and on (namespace) max by (namespace) (motewatch_ready) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An agent at {{ $labels.site }} has stopped reporting."
          description: Check the site's power, link and agent. If it is gone for good, forget it under Sites in the console.

      - alert: MotewatchLinkDown
        expr: max by (namespace, site, agent) (motewatch_link_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An agent at {{ $labels.site }} cannot reach Redis, so its events wait in the spool."
          description: The agent's log gives the cause. Check the link, the site's password and Redis's certificate.

      - alert: MotewatchSpoolFilling
        expr: |
          max by (namespace, site, agent) ({__name__=~"motewatch_(reported_)?spool_bytes"})
          / (max by (namespace, site, agent) ({__name__=~"motewatch_(reported_)?spool_cap_bytes"}) > 0) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A spool at {{ $labels.site }} is {{ $value | humanizePercentage }} full."
          description: At its cap, pictures are lost, then events. Mend the link or the aggregator, or raise `spool_bytes`.

      - alert: MotewatchRecordsLost
        # Not increase(), which would miss a rise between one pod's last scrape and the next pod's first.
        expr: |
          max by (namespace, site, agent, reason) ({__name__=~"motewatch_(reported_)?losses_total"})
          - min by (namespace, site, agent, reason) (min_over_time({__name__=~"motewatch_(reported_)?losses_total"}[1h]))
          > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }} has lost {{ $value }} records or their pictures ({{ $labels.reason }})."
          description: >-
            For `pictures` and `full`, mend the link or raise `spool_bytes`. For `damaged`, check the disk. For
            `rejected`, upgrade the aggregator.

  - name: motewatch-cloud
    rules:
      - alert: MotewatchAggregatorDown
        # Where there has been one in the last week, so that a cluster of agents alone stays quiet.
        expr: |
          group by (namespace) (last_over_time(motewatch_ready[7d]))
          unless max by (namespace) (motewatch_ready) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No aggregator is storing events or sending alerts.
          description: Events wait at their sites. The aggregator's log says whether Redis or the database is at fault.

      - alert: MotewatchAggregatorLagging
        expr: max by (namespace) (motewatch_ingest_lag_seconds) > 30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Events wait {{ $value | humanizeDuration }} in Redis before they are stored."
          description: Check that the database's disk is neither full nor slow, and that the aggregator has its cores.

      - alert: MotewatchAlertsFailing
        expr: sum by (namespace, receiver) (rate(motewatch_alert_failures_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The receiver {{ $labels.receiver }} does not take motewatch's alerts."
          description: They are retried for 24 hours. The console gives the cause under Sites.

      - alert: MotewatchScrapeFailing
        expr: up{job=~"motewatch-(agent|aggregator)"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot read {{ $labels.job }} at {{ $labels.instance }}."
          description: Check that it runs, and that Prometheus has its read token and is let through to it.
